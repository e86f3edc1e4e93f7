/* A contract that a runner has read and not yet claimed, so it has no run record. While it waits,
 * it has an entry in the runner's file in waiting/, where sbx-reap finds it. The runner holds that
 * file locked, and removes it when nothing waits. */
#pragma once

#include "state/cancel_order.h"

#define WAITING_DIR "waiting"
enum { WAITER_ID_SIZE = 129 };

struct waiter {
    const struct state *state;
    struct waiter_ids {
        char tenant_id[WAITER_ID_SIZE];
        char execution_id[WAITER_ID_SIZE];
    } ids;
    int64_t since_ms; /* when it was sealed, or read if the sealer's clock is ahead */
    size_t entry;     /* from 1; 0 while it is not listed */
};

/* For a document that was read at `read_ms`, by the calendar. If that is not a contract, or the
 * state directory is not open, the calls below do nothing. */
struct waiter waiter_of(const struct state *state, const json_t *doc, int64_t read_ms);
/* Both may be repeated. If the list cannot be written, only `sbx-reap --cancel ID` misses it. */
void waiter_list(struct waiter *waiter);
void waiter_unlist(struct waiter *waiter);

MUST_USE bool waiter_find_order(struct pool *pool, const struct waiter *waiter,
                                struct cancel_order *out, struct error *err);
/* False also if there is no telling, which waiter_find_order reports once the wait is over. */
bool waiter_is_cancelled(const struct waiter *waiter);

struct waiters {
    struct waiter_ids *items;
    size_t count;
};

/* Of every live runner. */
MUST_USE bool waiters_list(struct pool *pool, const struct state *state, struct waiters *out,
                           struct error *err);
/* Removes the file `name` in `dir` if its runner has died. */
void waiters_remove_stale(int dir, const char *name);
