/* The contracts that the policy's retain_contracts keeps, as contracts/EXPIRY-KEY.json. The key is
 * made from the execution id, so one is found without the log, which may be pruned sooner. */
#pragma once

#include "core/json/json.h"
#include "state/state.h"

#define CONTRACTS_DIR "contracts"

MUST_USE bool retained_contract_write(const struct state *state, const json_t *contract,
                                      int64_t until_ms, bool syncs, struct error *err);

/* Adds the paths, within the state directory, of those with that id which have not expired, the
 * last to expire first. `tenant_id` may be NULL; it fails if several tenants then have the id. */
MUST_USE bool retained_contracts_find(struct pool *pool, const struct state *state,
                                      const char *tenant_id, const char *execution_id,
                                      struct strings *paths, struct error *err);
