#include "backend/kube/wait.h"

#include <errno.h>
#include <signal.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"

/* libcurl does its own polling, so a cancellation is noticed by looking. */
enum { CANCEL_LOOK_MS = 50 };

struct kube_wait kube_within(int64_t timeout_ms)
{
    return (struct kube_wait){.deadline_ms = steady_ms() + timeout_ms};
}

struct kube_wait kube_despite_cancel(int64_t timeout_ms)
{
    return (struct kube_wait){.deadline_ms = steady_ms() + timeout_ms, .outlasts_cancel = true};
}

static bool is_cancelled(const struct kube_wait *wait)
{
    if (wait->stop_fd && poll(&(struct pollfd){*wait->stop_fd, POLLIN, 0}, 1, 0) > 0)
        return true;
    return !wait->outlasts_cancel && !cancel_poll(NULL, 0, 0) && cancel_cause() != 0;
}

bool wait_may_continue(const struct kube_wait *wait, struct error *err)
{
    if (is_cancelled(wait))
        return fail(err, REASON_CANCELLED, "cancelled");
    return steady_ms() < wait->deadline_ms ||
           fail(err, REASON_CLUSTER_UNREACHABLE, "no answer in time");
}

int wait_timeout(const struct kube_wait *wait, int64_t until_ms)
{
    int timeout_ms = poll_timeout_until(MIN(until_ms, wait->deadline_ms));
    return wait->outlasts_cancel ? timeout_ms : MIN(timeout_ms, CANCEL_LOOK_MS);
}

void wait_poll(const struct kube_wait *wait, const struct pollfd *fds, size_t count,
               int64_t until_ms)
{
    struct pollfd all[3] = {{wait->stop_fd ? *wait->stop_fd : -1, POLLIN, 0}};
    for (size_t i = 0; i < count; i++)
        all[1 + i] = fds[i];
    (void)poll(all, 1 + count, wait_timeout(wait, until_ms));
}

bool wait_pause(const struct kube_wait *wait, int64_t pause_ms, struct error *err)
{
    int64_t until_ms = steady_ms() + pause_ms;
    while (wait_may_continue(wait, err)) {
        if (steady_ms() >= until_ms)
            return true;
        wait_poll(wait, NULL, 0, until_ms);
    }
    return false;
}

int64_t backoff_ms(unsigned tries)
{
    int64_t least_ms = INT64_C(50) << MIN(tries, 4);
    return least_ms + steady_us() % least_ms;
}

bool kube_thread_start(struct kube_thread *thread, void *(*run)(void *argument), void *argument,
                       struct error *err)
{
    thread->until_stopped =
        (struct kube_wait){INT64_MAX, .outlasts_cancel = true, &thread->base.stop_fd};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool ok = stoppable_thread_start(&thread->base, run, argument, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}
