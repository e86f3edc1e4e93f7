#include "core/os/cancel.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"

enum { MARK_LOOK_MS = 100 };

static atomic_int first_cause;
static int wake_fd = -1;
static int watched_output_fd = -1;
static _Thread_local int heeded_fd = -1;

void cancel_raise(int cause)
{
    int saved = errno;
    int none = 0;
    atomic_compare_exchange_strong(&first_cause, &none, cause);
    const uint64_t one = 1;
    (void)!write(wake_fd, &one, sizeof one);
    errno = saved;
}

bool cancel_mark(int fd)
{
    return fchmod(fd, S_ISVTX | S_IRUSR | S_IWUSR) == 0;
}

bool cancel_is_marked(int fd)
{
    struct stat info;
    return fd >= 0 && fstat(fd, &info) == 0 && (info.st_mode & S_ISVTX);
}

void cancel_heed_mark(int fd)
{
    heeded_fd = fd;
}

int cancel_cause(void)
{
    return !first_cause && cancel_is_marked(heeded_fd) ? CANCEL_MARKED : first_cause;
}

void cancel_watch_output(int output_fd)
{
    watched_output_fd = output_fd;
}

bool cancel_install(int output_fd, struct error *err)
{
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return fail_errno(err, REASON_ISOLATION, "cannot watch for signals");
    cancel_watch_output(output_fd);

    const struct sigaction cancel = {.sa_handler = cancel_raise};
    sigaction(SIGINT, &cancel, NULL);
    sigaction(SIGTERM, &cancel, NULL);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &cancel, NULL);
    return true;
}

/* When interrupted, nothing is ready. */
static void poll_until_marked(struct pollfd *fds, size_t count, int timeout_ms)
{
    const int64_t deadline_ms = timeout_ms < 0 ? INT64_MAX : steady_ms() + timeout_ms;
    while (heeded_fd >= 0 && (timeout_ms < 0 || timeout_ms > MARK_LOOK_MS)) {
        const bool is_marked = cancel_is_marked(heeded_fd);
        if (poll(fds, count, is_marked ? 0 : MARK_LOOK_MS) != 0 || is_marked)
            return;
        timeout_ms = poll_timeout_until(deadline_ms);
    }
    (void)poll(fds, count, timeout_ms);
}

bool cancel_poll(struct pollfd *fds, size_t count, int timeout_ms)
{
    /* With no events asked for, the output reports only that its other end is gone. */
    struct pollfd all[2 + CANCEL_POLL_MAX] = {{wake_fd, POLLIN, 0}, {watched_output_fd, 0, 0}};
    for (size_t i = 0; i < count; i++)
        all[2 + i] = (struct pollfd){fds[i].fd, fds[i].events, 0};
    poll_until_marked(all, 2 + count, timeout_ms);

    bool any_ready = false;
    for (size_t i = 0; i < count; i++) {
        fds[i].revents = all[2 + i].revents;
        any_ready |= fds[i].revents != 0;
    }
    if (all[1].revents && !any_ready)
        cancel_raise(CANCEL_OUTPUT_CLOSED);
    return any_ready;
}
