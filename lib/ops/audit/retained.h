/* sbx-audit --contract. */
#pragma once

#include "core/json/json.h"
#include "state/state.h"

/* The newest retained contract of that execution, kept in the pool, once its digest and its files'
 * hashes are seen to fit. `others` gets the path of each older one with the same id. `tenant_id`
 * may be NULL. NULL on failure, with REASON_BAD_INPUT if there is none. */
json_t *retained_contract_read(struct pool *pool, const struct state *state, const char *tenant_id,
                               const char *execution_id, struct strings *others, struct error *err);
