/* How process 1 stops all the others where there is no freezer. A timer's SIGCONT undoes SIGSTOP,
 * so each thread is held in a ptrace stop instead, if the kernel lets it be traced. Nothing here
 * allocates. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns once no thread can run, or false with ETIME, or with EBUSY if one process traces another.
 * Sets `*was_signalled` if SIGSTOP was needed, which the caller later undoes with SIGCONT. */
bool suspend_all(int proc_fd, bool *was_signalled);
/* Lets a thread go on that waitpid(2) has reported as stopped. So call that only to resume. */
void suspend_release(pid_t thread, int wait_status);
