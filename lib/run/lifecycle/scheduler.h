/* Which document of a runner's input is answered next, and by which thread. The oldest goes first,
 * but one that its tenant's max_concurrent holds back takes no job slot, and others pass it.
 * Nor does one that waits for an earlier document that names the same session. */
#pragma once

#include "contract/policy/watch.h"
#include "core/json/source.h"
#include "state/backlog.h"
#include "state/waiter.h"

enum task_state {
    TASK_QUEUED,
    TASK_RUNNING,
    TASK_PAUSED,
    TASK_AWAITING_SESSION, /* paused too, but it holds back none of its tenant's others */
    TASK_RESUMING,
    TASK_STATE_COUNT,
};

/* A document, from when it is read until it is answered. */
struct task {
    struct scheduler *scheduler;
    struct source_item *item; /* NULL while it waits as `text` */
    bool is_empty_operand;    /* no document, but the item's error */
    uint64_t position;        /* in the input, from 0 */
    int64_t read_ms;          /* on the steady clock */
    int64_t backlog_ms;       /* what backlog_enter gave */
    struct waiter waiter;
    const struct policy *refusing_policy; /* if set, it is answered out of turn, by this one */

    /* The scheduler's own. */
    struct task *next;
    struct task_queue *queue;
    struct session_line *line; /* that it is in, or NULL */
    enum task_state state;
    int64_t descriptors;
    size_t bytes;
    bool is_claimed;
    int64_t orders_seen_ms; /* what cancel_orders_changed_ms gave when it last looked for one */
    char *text;             /* the item's place, a NUL, and its document */
    int64_t sent_after_ms;  /* the item's */
};

struct scheduler_options {
    struct source *source;
    struct policy_watch *watch;
    const struct state *state;
    enum tier tier;
    int64_t jobs;
    int64_t warm_count; /* of sandboxes that are kept ready beside the runs */
    void (*warn)(const char *format, ...) PRINTF_LIKE(1, 2);
    /* Called from several threads at once. Takes over the item's document. */
    void (*answer)(void *context, struct task *task);
    void *context;
};

/* Returns when every document that was read is answered: false if it left input unread. */
bool scheduler_run(const struct scheduler_options *options);

/* Nothing more is read. */
void scheduler_end_input(struct scheduler *scheduler);
/* Nothing is read, and only the document at `position` may start, until this is called with
 * SCHEDULE_ANY. */
void scheduler_allow_only(struct scheduler *scheduler, uint64_t position);
#define SCHEDULE_ANY UINT64_MAX

/* For the lifecycle. `task` may be NULL, where one contract is run alone. */

/* Its contract's replay marker is made. */
void task_set_claimed(struct task *task, int64_t sealed_ms);
/* Its tenant's, under the policy that has admitted it. */
void task_set_max_concurrent(struct task *task, int64_t count);
/* Gives up the job slot, while it waits for something else. */
void task_pause(struct task *task);
/* The same, while another runner has its session. */
void task_wait_for_session(struct task *task);
/* The next document that names its session may start, before this one is answered. */
void task_leave_session(struct task *task);
/* Whether it has a job slot. If not, the next one is kept for it, until it pauses again. */
bool task_resume(struct task *task);
