/* Moves the oldest records of a log to its archive. The steps are in an order that leaves a whole
 * log wherever a crash falls: copy to the archive, append a checkpoint, make that the log's origin,
 * and only then remove. The next prune finishes what is left. Runners wait only for the append. */
#pragma once

#include "core/json/json.h"
#include "state/state.h"

struct prune_request {
    const struct state *state;
    const struct state *archive; /* from archive_prepare */
    int64_t before_ms;
    bool accepts_damage;
};

/* A `pruned` document, kept in the pool, or NULL. Where the records are damaged and that is not
 * accepted, it sets `is_damaged` too. */
json_t *prune_log(struct pool *pool, const struct prune_request *request, bool *is_damaged,
                  struct error *err);
