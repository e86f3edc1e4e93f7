/* The caller is the first thread, and another starts only when there is work that none is free
 * for, so one contract costs no thread. Whichever is free reads the input. */
#include "run/lifecycle/scheduler.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "run/lifecycle/stored_item.h"

/* Past this much of documents that wait, no more input is read. */
#define WAITING_BYTES_MAX (64 * MIB)
/* A paused run keeps its thread, its record, its session's lock and the file of its slots. */
enum { PAUSED_MAX = 256, PAUSED_DESCRIPTORS = 4 };
/* After a cancellation, how long input that is already there still gets its answer. */
enum { DRAIN_MS = 1000 };

/* The documents of one tenant with a max_concurrent, or all the others. */
struct queue {
    struct ticket *first;
    struct ticket *last;
    struct queue *next; /* among those that are not empty */
    int64_t max_concurrent;
    int64_t started_count; /* and not yet answered */
    int64_t paused_count;
};

struct ticket {
    struct ticket *next;
    struct queue *queue;
    enum { TICKET_QUEUED, TICKET_RUNNING, TICKET_PAUSED, TICKET_RESUMING } state;
    uint64_t position;
    int64_t read_ms;
    int64_t backlog_ms;
    int64_t descriptors;
    size_t bytes;
    bool is_empty_operand;
    bool is_claimed;
    struct stored_item item;
};

struct scheduler {
    const struct scheduler_options *options;
    struct backlog backlog;
    struct queue *queues; /* the common one, and then each tenant's */

    /* Only for the thread that reads. */
    uint64_t next_position;
    int64_t drain_until_ms;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct queue *busy_queues;
    bool is_reading;
    bool is_input_over;
    bool has_told_of_shortage;
    uint64_t only_position;
    int64_t running_count;
    int64_t paused_count; /* the resuming ones too */
    int64_t resuming_count;
    int64_t used_descriptors;
    size_t waiting_bytes;
    int64_t idle_count; /* threads */
    pthread_t *threads;
    size_t thread_count;
    size_t thread_max;
};

/* One run more than max_concurrent starts, and waits on the record, where sbx-audit sees it. */
static bool is_open(const struct scheduler *scheduler, const struct queue *queue)
{
    return !queue->max_concurrent ||
           (queue->started_count <= queue->max_concurrent && queue->paused_count == 0 &&
            scheduler->paused_count < PAUSED_MAX);
}

static struct queue **oldest_open_queue(struct scheduler *scheduler)
{
    struct queue **oldest = NULL;
    for (struct queue **at = &scheduler->busy_queues; *at; at = &(*at)->next) {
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
    const struct scheduler_options *options = scheduler->options;
    if (scheduler->running_count == 0 ||
        scheduler->used_descriptors + count <= options->descriptors)
        return true;
    if (!scheduler->has_told_of_shortage)
        options->tell_of_shortage(options->context, scheduler->running_count);
    scheduler->has_told_of_shortage = true;
    return false;
}

enum work { WORK_NONE, WORK_START, WORK_READ, WORK_OVER };

static enum work next_work(struct scheduler *scheduler)
{
    if (scheduler->is_input_over && !scheduler->is_reading && !scheduler->busy_queues)
        return WORK_OVER;
    if (scheduler->resuming_count > 0 || scheduler->running_count >= scheduler->options->jobs)
        return WORK_NONE;
    struct queue *const *queue = oldest_open_queue(scheduler);
    if (queue)
        return has_descriptors(scheduler, (*queue)->first->descriptors) ? WORK_START : WORK_NONE;
    const bool may_read = !scheduler->is_reading && !scheduler->is_input_over &&
                          scheduler->only_position == SCHEDULE_ANY &&
                          scheduler->waiting_bytes < WAITING_BYTES_MAX;
    return may_read ? WORK_READ : WORK_NONE;
}

static void *work(void *scheduler_pointer);

/* After any change that the calling thread will not act on itself. If no thread can be made, fewer
 * run at once than -j allows. */
static void share_work(struct scheduler *scheduler)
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

static void count_ticket(struct scheduler *scheduler, const struct ticket *ticket, int sign)
{
    const bool is_running = ticket->state == TICKET_RUNNING;
    const bool is_paused = ticket->state == TICKET_PAUSED || ticket->state == TICKET_RESUMING;
    scheduler->running_count += is_running ? sign : 0;
    scheduler->paused_count += is_paused ? sign : 0;
    scheduler->resuming_count += ticket->state == TICKET_RESUMING ? sign : 0;
    scheduler->used_descriptors += sign * (is_running  ? ticket->descriptors
                                           : is_paused ? PAUSED_DESCRIPTORS
                                                       : 0);
    scheduler->waiting_bytes += is_running ? 0 : (size_t)sign * ticket->bytes;
    ticket->queue->started_count += is_running || is_paused ? sign : 0;
    ticket->queue->paused_count += is_paused ? sign : 0;
}

static void set_state(struct scheduler *scheduler, struct ticket *ticket, unsigned state)
{
    count_ticket(scheduler, ticket, -1);
    ticket->state = state;
    count_ticket(scheduler, ticket, 1);
}

static struct queue *queue_for(const struct scheduler *scheduler, const json_t *doc)
{
    const struct policy *policy = scheduler->options->policy;
    const char *id = doc_is(doc, "contract") ? doc_text(doc, "tenant_id") : NULL;
    const struct tenant *tenant = id ? policy_tenant(policy, id) : NULL;
    return &scheduler
                ->queues[tenant && tenant->max_concurrent ? 1 + tenant - policy->tenants.items : 0];
}

/* NULL at the end of the input. */
static struct ticket *read_ticket(struct scheduler *scheduler)
{
    const struct scheduler_options *options = scheduler->options;
    if (cancel_cause() && !scheduler->drain_until_ms)
        scheduler->drain_until_ms = steady_ms() + DRAIN_MS;
    if (scheduler->drain_until_ms && steady_ms() > scheduler->drain_until_ms)
        return NULL;
    struct source_item item;
    const enum source_event event = source_next(options->source, &item);
    if (event == SOURCE_END)
        return NULL;

    /* A wait that ends in a result was for a runner before this one, which holds the contracts.
     * But no result is signed, so where the input is not trusted it proves nothing. */
    const bool was_held = doc_is(item.doc, "result") && !options->policy->trust.lists_issuers;
    const int64_t idle_ms = was_held ? 0 : item.waited_ms;
    struct ticket *ticket = must_malloc(sizeof *ticket);
    *ticket = (struct ticket){.queue = queue_for(scheduler, item.doc),
                              .position = scheduler->next_position++,
                              .read_ms = steady_ms(),
                              .backlog_ms = backlog_enter(&scheduler->backlog, idle_ms),
                              .descriptors = options->descriptors_for(options->context, item.doc),
                              .bytes = item.bytes_read,
                              .is_empty_operand = event == SOURCE_EMPTY,
                              .item = item_store(&item)};
    return ticket;
}

static void enqueue(struct scheduler *scheduler, struct ticket *ticket)
{
    struct queue *queue = ticket->queue;
    if (queue->first) {
        queue->last->next = ticket;
    } else {
        queue->first = ticket;
        queue->next = scheduler->busy_queues;
        scheduler->busy_queues = queue;
    }
    queue->last = ticket;
    count_ticket(scheduler, ticket, 1);
}

static void read_next(struct scheduler *scheduler)
{
    scheduler->is_reading = true;
    pthread_mutex_unlock(&scheduler->lock);
    struct ticket *ticket = read_ticket(scheduler);
    pthread_mutex_lock(&scheduler->lock);
    if (ticket && (ticket->queue->first || !is_open(scheduler, ticket->queue))) {
        pthread_mutex_unlock(&scheduler->lock);
        ticket->bytes = sizeof *ticket + item_compact(&ticket->item);
        pthread_mutex_lock(&scheduler->lock);
    }
    if (ticket)
        enqueue(scheduler, ticket);
    scheduler->is_input_over |= !ticket;
    scheduler->is_reading = false;
}

static void start_next(struct scheduler *scheduler)
{
    struct queue **place = oldest_open_queue(scheduler);
    struct queue *queue = *place;
    AUTO_FREE struct ticket *ticket = queue->first;
    queue->first = ticket->next;
    if (!queue->first)
        *place = queue->next;
    set_state(scheduler, ticket, TICKET_RUNNING);
    share_work(scheduler);
    pthread_mutex_unlock(&scheduler->lock);

    struct task task = {.is_empty_operand = ticket->is_empty_operand,
                        ticket->position,
                        ticket->read_ms,
                        ticket->backlog_ms,
                        scheduler,
                        ticket};
    item_restore(&ticket->item, &task.item);
    scheduler->options->answer(scheduler->options->context, &task);
    task_set_claimed(&task, 0);

    pthread_mutex_lock(&scheduler->lock);
    count_ticket(scheduler, ticket, -1);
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

void scheduler_run(const struct scheduler_options *options)
{
    AUTO_POOL struct pool pool = {0};
    const struct policy *policy = options->policy;
    /* Every running job may pause at once, on top of those that have. */
    const size_t thread_max = 2 * (size_t)options->jobs + PAUSED_MAX;
    struct scheduler scheduler = {
        .options = options,
        .queues = pool_alloc(&pool, 1 + policy->tenants.count, sizeof *scheduler.queues),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .only_position = SCHEDULE_ANY,
        .idle_count = 1,
        .threads = pool_alloc(&pool, thread_max, sizeof *scheduler.threads),
        .thread_max = thread_max,
    };
    for (size_t i = 0; i < policy->tenants.count; i++)
        scheduler.queues[1 + i].max_concurrent = policy->tenants.items[i].max_concurrent;
    backlog_open(&scheduler.backlog, options->state);
    work(&scheduler);
    for (size_t i = 0; i < scheduler.thread_count; i++)
        pthread_join(scheduler.threads[i], NULL);
    backlog_close(&scheduler.backlog);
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
    share_work(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
}

void task_set_claimed(struct task *task, int64_t sealed_ms)
{
    if (!task || task->ticket->is_claimed)
        return;
    task->ticket->is_claimed = true;
    backlog_leave(&task->scheduler->backlog, sealed_ms);
}

void task_pause(struct task *task)
{
    if (!task || task->ticket->state == TICKET_PAUSED)
        return;
    pthread_mutex_lock(&task->scheduler->lock);
    set_state(task->scheduler, task->ticket, TICKET_PAUSED);
    share_work(task->scheduler);
    pthread_mutex_unlock(&task->scheduler->lock);
}

bool task_resume(struct task *task)
{
    if (!task || task->ticket->state == TICKET_RUNNING)
        return true;
    struct scheduler *scheduler = task->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    const bool has_room =
        scheduler->running_count < scheduler->options->jobs &&
        has_descriptors(scheduler, task->ticket->descriptors - PAUSED_DESCRIPTORS);
    set_state(scheduler, task->ticket, has_room ? TICKET_RUNNING : TICKET_RESUMING);
    share_work(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
    return has_room;
}
