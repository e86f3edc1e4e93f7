/* The gate: who must have signed a contract, and who approved it. Each check reads the policy's key
 * files afresh, so removing one withdraws its trust from runners that are already waiting. */
#pragma once

#include "contract/seal/contract.h"
#include "contract/seal/endorsement.h"

struct gate {
    struct pool *pool;
    const struct trust *trust;
    const struct contract *contract;
    const char *state_id; /* where it is to run */
    struct endorsements signatures;
    struct endorsements approvals;

    /* What the checks found; NULL where nothing was needed. */
    const struct endorsement *issuer;
    const char *issuer_path;
    const struct endorsement *approval;
    const char *approver;
};

/* Set the first four members. Verifies whatever `doc`, the contract's document, carries. */
MUST_USE bool gate_open(struct gate *gate, json_t *doc, struct error *err);
bool gate_needs_approval(const struct gate *gate);

MUST_USE bool gate_check_issuer(struct gate *gate, struct error *err);
/* Whether the holder of `key` may approve: sets `approver` to the name that the policy has. */
MUST_USE bool gate_check_approver(struct gate *gate, const struct public_key *key,
                                  struct error *err);
/* All that a runner asks, with the contract's expiry. Call it again after any wait. */
MUST_USE bool gate_check(struct gate *gate, struct error *err);

/* Adds `issuer` and `approval` to an audit record, whole, so that they can be verified from it. */
void gate_put(json_t *record, const struct gate *gate);
