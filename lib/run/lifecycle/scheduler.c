/* The caller is the first thread, and another starts only when there is work that none is free
 * for, so one contract costs no thread. Whichever is free reads the input. */
#include "run/lifecycle/scheduler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/drain.h"
#include "core/os/fd.h"
#include "run/lifecycle/scheduler_state.h"
#include "sandbox/wire/tunnel.h"
#include "sandbox/workspace/files.h"

/* Past this much of documents that wait, no more input is read. */
#define WAITING_BYTES_MAX (64 * MIB)
/* A paused run keeps its thread, its record, its session's lock and the file of its slots. */
enum { PAUSED_MAX = 256, PAUSED_DESCRIPTORS = 4 };
/* After a cancellation, how long input that is already there still gets its answer. */
enum { LAST_READ_MS = 1000 };

/* The most that answering `doc` keeps open: measured peaks, with a margin. */
static int64_t descriptors_for(enum tier tier, const json_t *doc)
{
    enum { FOR_RUN = 32, FOR_PROXY = 8 };
    if (!doc_is(doc, "contract"))
        return 0;
    const bool has_proxy = !is_same_text(doc_text(doc, "network"), "deny") ||
                           json_array_size(json_object_get(doc, "install")) > 0;
    return has_proxy ? FOR_RUN + FOR_PROXY + (tier == TIER_POD ? TUNNEL_STREAMS : 0) : FOR_RUN;
}

/* Some are set aside for what one run at a time may
 * need on top: the walk of a deep workspace. */
static int64_t descriptors_available(const struct scheduler_options *options)
{
    enum { FOR_WARM_SANDBOX = 40 /* with a template */ };
    if (options->jobs == 1)
        return INT32_MAX;
    int64_t count = fd_raise_limit();
    for (AUTO_DIR DIR *dir = dir_open_at(AT_FDCWD, "/proc/self/fd"); dir && dir_next(dir);)
        count--;
    return count - FILES_DEPTH_MAX - options->warm_count * FOR_WARM_SANDBOX;
}

static int64_t paused_among(const int64_t counts[TASK_STATE_COUNT])
{
    return counts[TASK_PAUSED] + counts[TASK_AWAITING_SESSION] + counts[TASK_RESUMING];
}

/* One run more than max_concurrent starts, and waits on the record, where sbx-audit sees it. */
static bool is_open(const struct scheduler *scheduler, const struct task_queue *queue)
{
    return !queue->max_concurrent ||
           (queue->counts[TASK_RUNNING] <= queue->max_concurrent &&
            queue->counts[TASK_PAUSED] + queue->counts[TASK_RESUMING] == 0 &&
            paused_among(scheduler->counts) < PAUSED_MAX);
}

static struct task_queue **oldest_open_queue(struct scheduler *scheduler)
{
    struct task_queue **oldest = NULL;
    for (struct task_queue **at = &scheduler->busy_queues; *at; at = &(*at)->next) {
        const uint64_t position = (*at)->first->position;
        if (is_open(scheduler, *at) && position <= scheduler->only_position &&
            (!oldest || position < (*oldest)->first->position))
            oldest = at;
    }
    return oldest;
}

/* A run that is alone always gets its try. */
static bool has_descriptors(struct scheduler *scheduler, int64_t count)
{
    const int64_t running = scheduler->counts[TASK_RUNNING];
    const int64_t used =
        scheduler->running_descriptors + paused_among(scheduler->counts) * PAUSED_DESCRIPTORS;
    if (running == 0 || used + count <= scheduler->descriptors)
        return true;
    if (!scheduler->has_told_of_shortage)
        scheduler->options->warn("-j %" PRId64
                                 ": the limit on open descriptors has room for %" PRId64
                                 " runs at once, so the others wait; raise ulimit -Hn for more",
                                 scheduler->options->jobs, running);
    scheduler->has_told_of_shortage = true;
    return false;
}

enum work { WORK_NONE, WORK_START, WORK_READ, WORK_OVER };

static enum work next_work(struct scheduler *scheduler)
{
    if (scheduler->is_input_over && !scheduler->is_reading && scheduler->counts[TASK_QUEUED] == 0)
        return WORK_OVER;
    /* In a drain nothing starts, so one more thread may answer the input while the runs finish. */
    if (scheduler->counts[TASK_RESUMING] > 0 ||
        scheduler->counts[TASK_RUNNING] >= scheduler->options->jobs + drain_has_begun())
        return WORK_NONE;
    struct task_queue *const *queue = oldest_open_queue(scheduler);
    if (queue)
        return has_descriptors(scheduler, (*queue)->first->descriptors) ? WORK_START : WORK_NONE;
    const bool may_read = !scheduler->is_reading && !scheduler->is_input_over &&
                          scheduler->only_position == SCHEDULE_ANY &&
                          scheduler->waiting_bytes < WAITING_BYTES_MAX;
    return may_read ? WORK_READ : WORK_NONE;
}

static void *work(void *scheduler_pointer);

/* If no thread can be made, fewer run at once than -j allows. */
void scheduler_share_work(struct scheduler *scheduler)
{
    const enum work next = next_work(scheduler);
    if (next == WORK_NONE || next == WORK_OVER)
        return;
    if (scheduler->idle_count > 0) {
        pthread_cond_signal(&scheduler->has_work);
    } else if (scheduler->thread_count < scheduler->thread_max &&
               !pthread_create(&scheduler->threads[scheduler->thread_count], NULL, work,
                               scheduler)) {
        scheduler->thread_count++;
        scheduler->idle_count++;
    }
}

static void count_task(const struct task *task, int sign)
{
    struct scheduler *scheduler = task->scheduler;
    scheduler->counts[task->state] += sign;
    task->queue->counts[task->state] += sign;
    if (task->state == TASK_RUNNING)
        scheduler->running_descriptors += sign * task->descriptors;
    else
        scheduler->waiting_bytes += (size_t)sign * task->bytes;
}

static void set_state(struct task *task, enum task_state state)
{
    count_task(task, -1);
    task->state = state;
    count_task(task, 1);
    scheduler_share_work(task->scheduler);
}

/* NULL at the end of the input. */
static struct task *read_task(struct scheduler *scheduler)
{
    const struct scheduler_options *options = scheduler->options;
    if (cancel_cause() && !scheduler->read_until_ms)
        scheduler->read_until_ms = steady_ms() + LAST_READ_MS;
    scheduler->has_left_input = scheduler->read_until_ms && steady_ms() > scheduler->read_until_ms;
    if (scheduler->has_left_input)
        return NULL;
    struct source_item item;
    const enum source_event event = source_next(options->source, &item);
    if (event == SOURCE_END) {
        scheduler->has_left_input = source_has_more(options->source);
        return NULL;
    }

    /* A wait that ends in a result was for a runner before this one, which holds the contracts.
     * But no result is signed, so where the input is not trusted it proves nothing. */
    AUTO_POOL struct pool pool = {0};
    const struct policy *policy = policy_watch_get(options->watch, &pool);
    const bool was_held = doc_is(item.doc, "result") && !policy->lists_any_issuers;
    struct task *task = must_malloc(sizeof *task);
    *task = (struct task){
        .scheduler = scheduler,
        .item = memcpy(must_malloc(sizeof item), &item, sizeof item),
        .is_empty_operand = event == SOURCE_EMPTY,
        .position = scheduler->next_position++,
        .read_ms = steady_ms(),
        .backlog_ms = backlog_enter(&scheduler->backlog, was_held ? 0 : item.waited_ms),
        .queue = task_queue_for(scheduler, policy, item.doc),
        .waiter = waiter_of(options->state, item.doc, unix_ms()),
        .descriptors = descriptors_for(options->tier, item.doc),
        .bytes = item.bytes_read,
    };
    return task;
}

static void read_next(struct scheduler *scheduler)
{
    scheduler->is_reading = true;
    pthread_mutex_unlock(&scheduler->lock);
    struct task *task = read_task(scheduler);
    struct session_line *line = task ? session_line_new(task->item->doc) : NULL;
    pthread_mutex_lock(&scheduler->lock);
    if (task && (task->queue->first || !is_open(scheduler, task->queue) ||
                 (line && session_line_is_taken(scheduler, line)))) {
        pthread_mutex_unlock(&scheduler->lock);
        task->bytes = sizeof *task + task_serialize(task);
        waiter_list(&task->waiter);
        pthread_mutex_lock(&scheduler->lock);
        watcher_alert(scheduler);
    }
    if (task) {
        count_task(task, 1);
        if (!line || !task_join_line(scheduler, task, line))
            task_enqueue(scheduler, task);
    }
    scheduler->is_input_over |= !task;
    scheduler->is_reading = false;
}

void scheduler_answer(struct task *task)
{
    struct scheduler *scheduler = task->scheduler;
    set_state(task, TASK_RUNNING);
    pthread_mutex_unlock(&scheduler->lock);

    if (!task->item)
        task_restore(task);
    scheduler->options->answer(scheduler->options->context, task);
    task_set_claimed(task, 0);
    free(task->item);

    pthread_mutex_lock(&scheduler->lock);
    task_leave_line(task);
    count_task(task, -1);
    free(task);
}

static void start_next(struct scheduler *scheduler)
{
    struct task_queue **place = oldest_open_queue(scheduler);
    struct task_queue *queue = *place;
    struct task *task = queue->first;
    queue->first = task->next;
    if (!queue->first)
        *place = queue->next;
    scheduler_answer(task);
}

static void *work(void *scheduler_pointer)
{
    struct scheduler *scheduler = scheduler_pointer;
    pthread_mutex_lock(&scheduler->lock);
    for (enum work next; (next = next_work(scheduler)) != WORK_OVER;) {
        if (next == WORK_NONE) {
            pthread_cond_wait(&scheduler->has_work, &scheduler->lock);
            continue;
        }
        scheduler->idle_count--;
        (next == WORK_START ? start_next : read_next)(scheduler);
        scheduler->idle_count++;
    }
    pthread_cond_broadcast(&scheduler->has_work);
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

bool scheduler_run(const struct scheduler_options *options)
{
    AUTO_POOL struct pool pool = {0};
    /* Every running job may pause at once, on top of those that have. */
    const size_t thread_max = 2 * (size_t)options->jobs + PAUSED_MAX;
    struct scheduler scheduler = {
        .options = options,
        .descriptors = descriptors_available(options),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .only_position = SCHEDULE_ANY,
        .idle_count = 1,
        .threads = pool_alloc(&pool, thread_max, sizeof *scheduler.threads),
        .thread_max = thread_max,
        .watcher = {.wake_fd = -1, .stop_fd = -1},
    };
    backlog_open(&pool, &scheduler.backlog, options->state);
    pthread_mutex_lock(&scheduler.lock);
    if (drain_fd() >= 0)
        watcher_alert(&scheduler);
    pthread_mutex_unlock(&scheduler.lock);
    work(&scheduler);
    for (size_t i = 0; i < scheduler.thread_count; i++)
        pthread_join(scheduler.threads[i], NULL);
    watcher_end(&scheduler);
    tdestroy(scheduler.tenant_queues, free);
    return !scheduler.has_left_input;
}

void scheduler_end_input(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->is_input_over = true;
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_allow_only(struct scheduler *scheduler, uint64_t position)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->only_position = position;
    scheduler_share_work(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
}

void task_set_claimed(struct task *task, int64_t sealed_ms)
{
    if (!task || task->is_claimed)
        return;
    task->is_claimed = true;
    waiter_unlist(&task->waiter);
    backlog_leave(&task->scheduler->backlog, sealed_ms);
}

void task_set_max_concurrent(struct task *task, int64_t count)
{
    if (!task || !task->queue->tenant_id)
        return;
    pthread_mutex_lock(&task->scheduler->lock);
    task->queue->max_concurrent = count;
    scheduler_share_work(task->scheduler);
    pthread_mutex_unlock(&task->scheduler->lock);
}

static void pause_as(struct task *task, enum task_state state)
{
    if (!task || task->state == state)
        return;
    pthread_mutex_lock(&task->scheduler->lock);
    set_state(task, state);
    pthread_mutex_unlock(&task->scheduler->lock);
}

void task_pause(struct task *task)
{
    pause_as(task, TASK_PAUSED);
}

void task_wait_for_session(struct task *task)
{
    pause_as(task, TASK_AWAITING_SESSION);
}

void task_leave_session(struct task *task)
{
    if (!task)
        return;
    pthread_mutex_lock(&task->scheduler->lock);
    task_leave_line(task);
    scheduler_share_work(task->scheduler);
    pthread_mutex_unlock(&task->scheduler->lock);
}

bool task_resume(struct task *task)
{
    if (!task || task->state == TASK_RUNNING)
        return true;
    struct scheduler *scheduler = task->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    const bool has_room = scheduler->counts[TASK_RUNNING] < scheduler->options->jobs &&
                          has_descriptors(scheduler, task->descriptors - PAUSED_DESCRIPTORS);
    set_state(task, has_room ? TASK_RUNNING : TASK_RESUMING);
    pthread_mutex_unlock(&scheduler->lock);
    return has_room;
}
