/* Records and alerts as OTLP/JSON. Each document is one export request, of spans or of logs. */
#pragma once

#include "ops/audit/history.h"

/* The resource that all of one log's documents come from. It is kept in the pool. */
json_t *otlp_resource(struct pool *pool, const char *state_dir, const char *state_id);

/* Give it every record in order. It returns NULL for one that only goes into a later span. The
 * caller owns what these return. */
json_t *otlp_of_record(json_t *resource, const struct run_history *history, json_t *record);
/* `record` is the one that raised it, or NULL. */
json_t *otlp_of_alert(json_t *resource, json_t *alert, const json_t *record);
