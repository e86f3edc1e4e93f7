#include "sandbox/jail/watchdog.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "sandbox/jail/listing.h"

enum { CALM_MS = 100, BLOCKED_MS = 5, CHECKS_BEFORE_PAUSE = 20 };

/* A process can hide which call it is in. */
static bool may_hold_pipe(int threads, pid_t thread)
{
    if (!strchr("SD", thread_state_at(threads, thread)))
        return false;
    char path[32];
    char text[256];
    (void)snprintf(path, sizeof path, "%d/syscall", thread);
    if (!file_read_text(threads, path, text, sizeof text))
        return true;
    const long call = strtol(text, NULL, 10);
    return call == SYS_splice || call == SYS_sendfile || call == SYS_tee;
}

/* SIGSTOP cannot be blocked, and SIGCONT takes it back. */
static void interrupt_threads(int proc_fd, pid_t process)
{
    char path[32];
    (void)snprintf(path, sizeof path, "%d/task", process);
    struct listing threads = listing_open(proc_fd, path);
    for (pid_t thread; (thread = listing_next_pid(&threads));)
        if (may_hold_pipe(threads.fd, thread) && syscall(SYS_tgkill, process, thread, SIGSTOP) == 0)
            (void)kill(process, SIGCONT);
    fd_close(&threads.fd);
}

static void interrupt_processes(int proc_fd)
{
    struct listing processes = listing_open(proc_fd, ".");
    for (pid_t process; (process = listing_next_pid(&processes));)
        if (process != 1)
            interrupt_threads(proc_fd, process);
    fd_close(&processes.fd);
}

static bool is_pausing(const struct watchdog *watchdog)
{
    return watchdog->is_runners && watchdog->blocked_checks == CHECKS_BEFORE_PAUSE;
}

/* A holder that is woken all the time, and starved by its own threads, is never seen asleep. A
 * pause interrupts it too, and leaves it the CPU. */
int64_t watchdog_check(struct watchdog *watchdog, int proc_fd)
{
    if (steady_ms() < watchdog->next_ms)
        return watchdog->next_ms;
    const bool is_blocked = thread_state(watchdog->reader_stat) == 'D';
    if (is_pausing(watchdog) && !is_blocked)
        (void)kill(-1, SIGCONT);
    watchdog->blocked_checks =
        is_blocked ? MIN(watchdog->blocked_checks + 1, CHECKS_BEFORE_PAUSE) : 0;
    if (is_pausing(watchdog))
        (void)kill(-1, SIGSTOP);
    else if (watchdog->blocked_checks > 1)
        interrupt_processes(proc_fd);
    return watchdog->next_ms = steady_ms() + (is_blocked ? BLOCKED_MS : CALM_MS);
}
