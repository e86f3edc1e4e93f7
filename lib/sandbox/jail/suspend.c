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
#include "core/base/text.h"
#include "core/os/fd.h"
#include "sandbox/jail/backoff.h"
#include "sandbox/jail/listing.h"

enum { WAIT_MS = 5000, PASSES_BEFORE_SIGNAL = 20 };

static bool trace(long request, pid_t thread, long data)
{
    return syscall(SYS_ptrace, request, (long)thread, 0L, data) == 0;
}

static bool has_other_tracer(int threads, pid_t thread)
{
    char path[32];
    char status[512];
    (void)snprintf(path, sizeof path, "%d/status", thread);
    return file_read_text(threads, path, status, sizeof status) &&
           number_after(status, "TracerPid:") > 1;
}

/* Later is worse. */
enum progress { WAS_STOPPED, IS_STOPPING, CANNOT_BE_HELD };

/* One in state D stops before it runs any more code. */
static enum progress stop_thread(int threads, pid_t process, pid_t thread, bool *was_signalled)
{
    const bool is_ours = trace(PTRACE_INTERRUPT, thread, 0);
    if (!is_ours && trace(PTRACE_SEIZE, thread, PTRACE_O_EXITKILL)) {
        (void)trace(PTRACE_INTERRUPT, thread, 0);
        return IS_STOPPING;
    }
    const char state = thread_state_at(threads, thread);
    /* It would go on when its tracer died, which a timer can see to. */
    if (!is_ours && state != 'Z' && has_other_tracer(threads, thread))
        return CANNOT_BE_HELD;
    if (!is_ours && strchr("RSD", state)) {
        (void)syscall(SYS_tgkill, process, thread, SIGSTOP);
        *was_signalled = true;
    }
    return strchr("RS?", state) ? IS_STOPPING : WAS_STOPPED;
}

static enum progress stop_process(int proc_fd, pid_t process, bool *was_signalled)
{
    char path[32];
    (void)snprintf(path, sizeof path, "%d/task", process);
    struct listing threads = listing_open(proc_fd, path);
    enum progress worst = threads.fd < 0 ? IS_STOPPING : WAS_STOPPED;
    for (pid_t thread; (thread = listing_next_pid(&threads));) {
        const enum progress progress = stop_thread(threads.fd, process, thread, was_signalled);
        worst = MAX(worst, progress);
    }
    fd_close(&threads.fd);
    return worst;
}

static enum progress stop_each(int proc_fd, bool *was_signalled)
{
    struct listing processes = listing_open(proc_fd, ".");
    enum progress worst = processes.fd < 0 ? IS_STOPPING : WAS_STOPPED;
    for (pid_t process; (process = listing_next_pid(&processes));) {
        const enum progress progress =
            process == 1 ? WAS_STOPPED : stop_process(proc_fd, process, was_signalled);
        worst = MAX(worst, progress);
    }
    fd_close(&processes.fd);
    return worst;
}

bool suspend_all(int proc_fd, bool *was_signalled)
{
    const int64_t deadline_ms = steady_ms() + WAIT_MS;
    /* Twice, since a thread may have forked just before it was seen at rest. */
    for (unsigned pass = 1, calm = 0; calm < 2; pass++) {
        const enum progress progress = stop_each(proc_fd, was_signalled);
        calm = progress == WAS_STOPPED ? calm + 1 : 0;
        if (calm)
            continue;
        errno = progress == CANNOT_BE_HELD ? EBUSY : ETIME;
        if (progress == CANNOT_BE_HELD || steady_ms() >= deadline_ms)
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
