/* What the sealing policy demands of a run, where only a runner can provide it. A runner refuses
 * the contract unless its own policy is as strict. Nothing here is ever applied, so it can neither
 * widen that policy nor name a path, a program or a secret. */
#pragma once

#include "contract/seal/authority.h"

/* Adds `demands` to a contract, unless the policy has none for this request. */
void demands_put(struct pool *pool, json_t *contract, const struct policy *policy,
                 const struct request *request, const struct authority *authority);

/* Whether the sealing policy requires an approval at that risk. `demands` may be NULL. */
bool demands_have_approval(struct pool *pool, const json_t *demands, enum risk risk);

/* `policy` and `authority` are the runner's, which runs at `tier`. `demands` may be NULL. */
MUST_USE bool demands_check(struct pool *pool, json_t *demands, const struct policy *policy,
                            const struct request *request, const struct authority *authority,
                            enum tier tier, struct error *err);
