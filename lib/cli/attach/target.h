/* Which run sbx-attach is meant for, and how it gets the attention of that run's runner. */
#pragma once

#include "run/attach/protocol.h"

struct target {
    const char *execution_id; /* one of these two is set */
    const char *session;
    const char *tenant_id; /* or NULL */
};

/* Fails with the reason why nothing can be attached to. */
MUST_USE bool target_find(struct pool *pool, const struct state *state, const struct target *target,
                          struct run_entry *out, struct error *err);
/* Waits for its runner. Returns a socket for packets, or -1: with no error if a signal has
 * come, or the run is to be looked for again. */
int target_connect(const struct run_entry *run, struct error *err);
