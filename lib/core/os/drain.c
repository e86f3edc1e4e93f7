/* A thread takes the signal, since a handler would interrupt the system calls of the very runs that
 * are to go on undisturbed. */
#include "core/os/drain.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"

static atomic_bool has_begun;
static int begun_fd = -1;
static int64_t drain_ms;
static sigset_t term;

/* One signal to the process group comes twice to a runner whose parent passes its own on. */
static bool is_passed_on(const siginfo_t *info)
{
    return info->si_code == SI_QUEUE && info->si_pid == getppid();
}

static void *await_signals(void *unused)
{
    siginfo_t info = {0};
    int counts[2] = {0};
    (void)TEMP_FAILURE_RETRY(sigwaitinfo(&term, &info));
    counts[is_passed_on(&info)]++;
    has_begun = true;
    (void)eventfd_write(begun_fd, 1);
    const int64_t deadline_ms = steady_ms() + drain_ms;
    for (int64_t left_ms; (left_ms = deadline_ms - steady_ms()) > 0;)
        if (sigtimedwait(&term, &info,
                         &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000}) > 0 &&
            ++counts[is_passed_on(&info)] > 1)
            break;
    cancel_raise(SIGTERM);
    return unused;
}

bool drain_install(int64_t duration_ms, struct error *err)
{
    pthread_t thread;
    drain_ms = duration_ms;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);
    begun_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (begun_fd < 0 || (errno = pthread_create(&thread, NULL, await_signals, NULL)) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot watch for signals");
    pthread_detach(thread);
    return true;
}

bool drain_has_begun(void)
{
    return has_begun;
}

int drain_fd(void)
{
    return begun_fd;
}
