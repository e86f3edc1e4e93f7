/* A thread that answers waiting documents out of turn once they can no longer start: those that
 * sbx-reap has cancelled, those whose tenant the policy has stopped, and in a drain all of them. It
 * also ends the input of a drain. */
#include <poll.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "core/base/clock.h"
#include "core/os/drain.h"
#include "core/os/fd.h"
#include "run/lifecycle/scheduler_state.h"

enum { LOOK_MS = 100, DRAIN_LOOK_MS = 10 };

struct sweep {
    bool takes_all;
    int64_t orders_changed_ms;
    const struct policy *policy; /* NULL: it is the same as at the last sweep */
    struct task *taken;
    struct task **end;
};

static bool is_taken(const struct sweep *sweep, struct task *task)
{
    const char *tenant_id = task->waiter.ids.tenant_id;
    struct error why;
    if (sweep->policy && *tenant_id && !policy_check_tenant(sweep->policy, tenant_id, &why)) {
        task->refusing_policy = sweep->policy;
        return true;
    }
    const bool has_news = task->orders_seen_ms != sweep->orders_changed_ms;
    task->orders_seen_ms = sweep->orders_changed_ms;
    return sweep->takes_all || (has_news && waiter_is_cancelled(&task->waiter));
}

/* Returns the last task that stays. */
static struct task *sweep_list(struct sweep *sweep, struct task **place)
{
    struct task *last = NULL;
    for (struct task *task; (task = *place);) {
        if (is_taken(sweep, task)) {
            *place = task->next;
            task->next = NULL;
            *sweep->end = task;
            sweep->end = &task->next;
        } else {
            last = task;
            place = &task->next;
        }
    }
    return last;
}

static void sweep_line(const void *node, VISIT visit, void *sweep)
{
    struct session_line *line = *(struct session_line *const *)node;
    if (visit == leaf || visit == postorder)
        line->last = sweep_list(sweep, &line->first);
}

static struct task *take_unwanted(struct scheduler *scheduler, const struct policy *new_policy)
{
    enum { CLOCK_TICK_MS = 20 }; /* within which a second order leaves the same time */
    const struct state *state = scheduler->options->state;
    struct sweep sweep = {drain_has_begun(), state->id ? cancel_orders_changed_ms(state) : 0,
                          new_policy};
    sweep.end = &sweep.taken;
    if (llabs(unix_ms() - sweep.orders_changed_ms) < CLOCK_TICK_MS)
        sweep.orders_changed_ms = 0;
    if (!sweep.takes_all && !sweep.orders_changed_ms && !new_policy)
        return NULL;
    twalk_r(scheduler->session_lines, sweep_line, &sweep);
    for (struct task *task = sweep.taken; task; task = task->next)
        task->line = NULL; /* it was not the oldest, so it has no turn to pass on */
    for (struct task_queue **place = &scheduler->busy_queues, *queue; (queue = *place);) {
        queue->last = sweep_list(&sweep, &queue->first);
        if (queue->first)
            place = &queue->next;
        else
            *place = queue->next;
    }
    return sweep.taken;
}

static bool has_tasks(const struct scheduler *scheduler)
{
    for (size_t i = 0; i < TASK_STATE_COUNT; i++)
        if (scheduler->counts[i] > 0)
            return true;
    return false;
}

static void await_news(struct scheduler *scheduler, bool is_draining)
{
    struct pollfd fds[] = {{scheduler->watcher.wake_fd, POLLIN},
                           {is_draining ? -1 : drain_fd(), POLLIN}};
    scheduler->watcher.is_asleep = !is_draining && scheduler->counts[TASK_QUEUED] == 0;
    const int timeout_ms = is_draining                    ? DRAIN_LOOK_MS
                           : scheduler->watcher.is_asleep ? -1
                                                          : LOOK_MS;
    pthread_mutex_unlock(&scheduler->lock);
    if (poll(fds, LEN(fds), timeout_ms) > 0 && fds[0].revents)
        (void)eventfd_read(fds[0].fd, &(eventfd_t){0});
    pthread_mutex_lock(&scheduler->lock);
}

static void *watch(void *scheduler_pointer)
{
    struct scheduler *scheduler = scheduler_pointer;
    struct sha256 swept = {0}; /* the policy of the last sweep */
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->watcher.must_end) {
        AUTO_POOL struct pool pool = {0};
        pthread_mutex_unlock(&scheduler->lock);
        const struct policy *policy = policy_watch_last(scheduler->options->watch, &pool);
        pthread_mutex_lock(&scheduler->lock);
        const bool is_new = strcmp(swept.hex, policy->stamp.sha256.hex) != 0;
        swept = policy->stamp.sha256;
        const bool is_draining = drain_has_begun();
        for (struct task *task = take_unwanted(scheduler, is_new ? policy : NULL), *next; task;
             task = next) {
            next = task->next;
            task->next = NULL;
            scheduler_answer(task);
        }
        scheduler_share_work(scheduler);
        if (scheduler->is_input_over && scheduler->counts[TASK_QUEUED] == 0)
            pthread_cond_broadcast(&scheduler->has_work);
        if (is_draining && !has_tasks(scheduler))
            (void)eventfd_write(scheduler->watcher.stop_fd, 1);
        if (!scheduler->watcher.must_end)
            await_news(scheduler, is_draining);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

/* Without it, a cancelled document is answered when its turn comes, and a drain takes its full
 * time. */
static void start(struct scheduler *scheduler)
{
    if (scheduler->watcher.wake_fd < 0)
        scheduler->watcher.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (scheduler->watcher.stop_fd < 0 && drain_fd() >= 0)
        scheduler->options->source->stop_fd = scheduler->watcher.stop_fd = eventfd(0, EFD_CLOEXEC);
    scheduler->watcher.is_started =
        scheduler->watcher.wake_fd >= 0 &&
        pthread_create(&scheduler->watcher.thread, NULL, watch, scheduler) == 0;
}

void watcher_alert(struct scheduler *scheduler)
{
    if (!scheduler->watcher.is_started)
        start(scheduler);
    else if (scheduler->watcher.is_asleep)
        (void)eventfd_write(scheduler->watcher.wake_fd, 1);
    scheduler->watcher.is_asleep = false;
}

void watcher_end(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->watcher.must_end = true;
    pthread_mutex_unlock(&scheduler->lock);
    if (scheduler->watcher.is_started) {
        (void)eventfd_write(scheduler->watcher.wake_fd, 1);
        pthread_join(scheduler->watcher.thread, NULL);
    }
    scheduler->options->source->stop_fd = -1;
    fd_close(&scheduler->watcher.wake_fd);
    fd_close(&scheduler->watcher.stop_fd);
}
