/* Private to the scheduler's files. */
#pragma once

#include "run/lifecycle/scheduler.h"
#include "run/session/store.h"
#include "state/run_record.h"

/* The documents of one tenant with a max_concurrent, or all the others. */
struct task_queue {
    const char *tenant_id; /* NULL: the others */
    struct task *first;
    struct task *last;
    struct task_queue *next; /* among those that are not empty */
    int64_t max_concurrent;
    int64_t counts[TASK_STATE_COUNT];
};

/* The documents that name one session. The oldest is in its queue or under way, and the rest here.
 */
struct session_line {
    struct run_key key;
    struct task *first;
    struct task *last;
};

struct scheduler {
    const struct scheduler_options *options;
    struct backlog backlog;
    int64_t descriptors; /* that runs may have open together */
    struct task_queue common_queue;

    /* Only for the thread that reads. */
    void *tenant_queues; /* a tree of tsearch(3) */
    uint64_t next_position;
    int64_t read_until_ms;
    bool has_left_input;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct task_queue *busy_queues;
    void *session_lines; /* a tree of tsearch(3) */
    bool is_reading;
    bool is_input_over;
    bool has_told_of_shortage;
    uint64_t only_position;
    int64_t counts[TASK_STATE_COUNT];
    int64_t running_descriptors;
    size_t waiting_bytes;
    int64_t idle_count; /* threads */
    pthread_t *threads;
    size_t thread_count;
    size_t thread_max;

    struct {
        pthread_t thread;
        bool is_started;
        bool is_asleep; /* until `wake_fd` is written to */
        bool must_end;
        int wake_fd;
        int stop_fd; /* the source's */
    } watcher;
};

/* scheduler.c. Both are called with the lock. */

/* After any change that the calling thread will not act on itself. */
void scheduler_share_work(struct scheduler *scheduler);
/* Answers and frees a task that is in no queue. It lets go of the lock meanwhile. */
void scheduler_answer(struct task *task);

/* scheduler_queues.c. The first four are called without the lock. */

/* Only for the thread that reads. */
struct task_queue *task_queue_for(struct scheduler *scheduler, const struct policy *policy,
                                  const json_t *doc);
/* A document that waits is kept as text, in a tenth of the memory. Returns the size. */
size_t task_serialize(struct task *task);
void task_restore(struct task *task);
/* NULL if the document names no session. */
struct session_line *session_line_new(const json_t *doc);
/* In the order of the input. Only one that has waited for its session is not the newest. */
void task_enqueue(struct scheduler *scheduler, struct task *task);
bool session_line_is_taken(const struct scheduler *scheduler, const struct session_line *line);
/* Takes over `line`. Returns whether the task has to wait in it. */
bool task_join_line(struct scheduler *scheduler, struct task *task, struct session_line *line);
void task_leave_line(struct task *task);

/* scheduler_watcher.c. The first is called with the lock. */

/* Starts the watcher, or wakes it: a document waits, or a drain may come. */
void watcher_alert(struct scheduler *scheduler);
void watcher_end(struct scheduler *scheduler);
