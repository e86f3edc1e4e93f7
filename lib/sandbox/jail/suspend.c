#include "sandbox/jail/suspend.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "sandbox/jail/backoff.h"
#include "sandbox/jail/pid_list.h"

enum { WAIT_MS = 5000, PASSES_BEFORE_SIGNAL = 20 };

static bool trace(long request, pid_t thread, long data)
{
    return syscall(SYS_ptrace, request, (long)thread, 0L, data) == 0;
}

static char state_of(int threads, pid_t thread)
{
    char path[32];
    (void)snprintf(path, sizeof path, "%d/stat", thread);
    AUTO_FD int stat_fd = openat(threads, path, O_RDONLY | O_CLOEXEC);
    return thread_state(stat_fd);
}

/* Returns whether it was stopped already. One in state D stops before it runs any more code. */
static bool stop_thread(int threads, pid_t process, pid_t thread, bool *was_signalled)
{
    if (trace(PTRACE_INTERRUPT, thread, 0))
        return !strchr("RS?", state_of(threads, thread));
    if (trace(PTRACE_SEIZE, thread, PTRACE_O_EXITKILL)) {
        (void)trace(PTRACE_INTERRUPT, thread, 0);
        return false;
    }
    /* It has ended, or has a tracer of its own, or the host allows none. */
    const char state = state_of(threads, thread);
    if (strchr("RSD", state)) {
        (void)syscall(SYS_tgkill, process, thread, SIGSTOP);
        *was_signalled = true;
    }
    return !strchr("RS?", state);
}

static bool stop_each(int proc_fd, bool *was_signalled)
{
    struct pid_list processes = pid_list_open(proc_fd, ".");
    bool were_stopped = processes.fd >= 0;
    for (pid_t process; (process = pid_list_next(&processes));) {
        if (process == 1)
            continue;
        char path[32];
        (void)snprintf(path, sizeof path, "%d/task", process);
        struct pid_list threads = pid_list_open(proc_fd, path);
        were_stopped &= threads.fd >= 0;
        for (pid_t thread; (thread = pid_list_next(&threads));)
            were_stopped &= stop_thread(threads.fd, process, thread, was_signalled);
        fd_close(&threads.fd);
    }
    fd_close(&processes.fd);
    return were_stopped;
}

bool suspend_all(int proc_fd, bool *was_signalled)
{
    const int64_t deadline_ms = steady_ms() + WAIT_MS;
    /* Twice, since a thread may have forked just before it was seen at rest. */
    for (unsigned pass = 1, calm = 0; calm < 2; pass++) {
        calm = stop_each(proc_fd, was_signalled) ? calm + 1 : 0;
        if (calm)
            continue;
        errno = ETIME;
        if (steady_ms() >= deadline_ms)
            return false;
        /* Processes can fork and end faster than they are listed, but cannot outrun this. */
        if (pass >= PASSES_BEFORE_SIGNAL)
            *was_signalled |= kill(-1, SIGSTOP) == 0;
        back_off(pass);
    }
    return true;
}

void suspend_release(pid_t thread, int wait_status)
{
    const bool was_taking_signal = wait_status >> 16 == 0;
    (void)trace(PTRACE_DETACH, thread, was_taking_signal ? WSTOPSIG(wait_status) : 0);
}
