/* --keep-failed: sandboxes that stay after their runs have failed, each served by a thread. A run's
 * record stays open and locked meanwhile, so sbx-audit lists it, and sbx-reap can cancel it. */
#pragma once

#include <pthread.h>

#include "run/attach/server.h"

enum { KEPT_MAX = 8 }; /* for each tenant of a state directory */

/* Start it with `keep_ms` and the initializer. */
struct keeper {
    int64_t keep_ms;
    pthread_mutex_t lock;
    struct kept_sandbox *first;
};

/* The first two do nothing without a keeper. Before the sandbox is made: sets the job's
 * `keep_ms`. */
void keeper_plan(const struct keeper *keeper, struct job *job);
/* Once the program is dead: whether its sandbox is to wait for keeper_take. */
bool keeper_wants(const struct keeper *keeper, const struct job *job);

/* Once the run's credentials are revoked. NULL if the sandbox is not kept after all, and then the
 * result says why. */
struct kept_sandbox *keeper_take(struct keeper *keeper, struct sandbox *sandbox,
                                 const struct job *job, struct attach_server *server);
/* Last: takes over the run's record, and all that is in its pool. */
void kept_sandbox_start(struct kept_sandbox *kept, const struct job *job,
                        struct run_record *record);

/* Once no run is left: whether any is still kept. */
bool keeper_is_busy(struct keeper *keeper);
/* Returns when none is. A cancellation ends them all. */
void keeper_wait(struct keeper *keeper);
