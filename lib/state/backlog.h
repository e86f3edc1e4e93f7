/* The clock that a runner holds default expiries against. It stands still while the runner is busy,
 * so a contract does not expire by waiting behind others. Its replay marker has to last as long:
 * each runner locks the bytes of one file whose offsets are the expiry times that it would still
 * accept, and the kernel frees those of a runner that dies. */
#pragma once

#include <pthread.h>

#include "state/state.h"

/* However far behind, no runner takes a contract later than this after its expiry. */
#define BACKLOG_MAX_MS (INT64_C(30) * 24 * 3600 * 1000)

struct backlog {
    pthread_mutex_t lock;
    int fd; /* -1: it could not be recorded, so every expiry is by the calendar */
    int64_t clock_ms;
    size_t unclaimed;
};

/* It stays open for as long as the pool lasts. */
void backlog_open(struct pool *pool, struct backlog *backlog, const struct state *state);

/* For each document in the order of the input, with how long the runner sat waiting for it.
 * Returns the time to hold its expiry against, or 0 for the calendar's. The markers of later
 * expiries stay at least until backlog_leave. */
int64_t backlog_enter(struct backlog *backlog, int64_t idle_ms);
/* The document is claimed, or never will be. `sealed_ms` is 0 unless it is an admitted contract. */
void backlog_leave(struct backlog *backlog, int64_t sealed_ms);

/* For sbx-reap: whether a runner might still take a contract with that expiry. */
bool backlog_holds(const struct state *state, int64_t expired_at_ms);
