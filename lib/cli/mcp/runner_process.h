/* The sbx-run or sbx-pod that takes the server's steps, one at a time. It is started when it is
 * needed and stays, until an interrupt ends it. Nothing here waits for a step. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "core/json/json.h"

struct runner_process {
    struct strings argv;
    pid_t pid; /* 0: there is none */
    int contracts;
    int results;
    struct buf unsent;
    size_t sent_len;
    struct buf received;
    bool has_step;
    int64_t kill_at_ms; /* once it is interrupted; else 0 */
};

/* Whether it can take a contract now. */
bool runner_process_is_free(const struct runner_process *runner);
MUST_USE bool runner_process_send(struct runner_process *runner, const json_t *contract,
                                  struct error *err);
/* The step ends and keeps its variables, and then the process ends. */
void runner_process_interrupt(struct runner_process *runner);

/* What to wait for, and until when at most. */
int64_t runner_process_events(const struct runner_process *runner, struct pollfd fds[2]);
/* True when the step has ended. `*result` is then its result, kept in the pool, or else NULL, and
 * `err` says why there is none. */
bool runner_process_advance(struct runner_process *runner, struct pool *pool, json_t **result,
                            struct error *err);

/* Interrupts any step, and waits for the process to end. */
void runner_process_close(struct runner_process *runner);
