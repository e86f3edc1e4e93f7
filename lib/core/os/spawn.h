/* Starting a trusted program on the host. */
#pragma once

#include <sys/types.h>

#include "core/base/buf.h"
#include "core/base/list.h"

/* It gets `fds[i]` as descriptor i, or /dev/null for -1, and no other. It has a session of its own,
 * so that a Ctrl-C reaches only the caller. Returns -1 with errno set. */
pid_t spawn_apart(const struct strings *argv, const struct strings *env, const int fds[],
                  int count);

/* The same, but in the process group `group` of the caller's session, unless that is 0. */
pid_t spawn_in_group(pid_t group, const struct strings *argv, const struct strings *env,
                     const int fds[], int count);

/* A descriptor that reads `data`, for such a program's stdin. -1 with errno set. */
int spawn_input(struct bytes data);

/* Starts a process that leads a new process group, and kills that group when the calling thread
 * dies, of SIGKILL too. PR_SET_PDEATHSIG alone would end a script and spare what the script had
 * started. Returns the group, or -1 with errno set. */
pid_t process_group_start(void);
/* Kills the group, if there is one. */
void process_group_stop(const pid_t *group);
#define AUTO_WATCHDOG CLEANUP(process_group_stop)
