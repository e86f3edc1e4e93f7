/* The gate: who must have signed a contract, and who approved it. Each check reads the policy's key
 * files afresh, so removing one withdraws its trust from runners that are already waiting. */
#pragma once

#include "contract/seal/contract.h"
#include "core/crypto/ed25519.h"

/* An entry of a contract's `signatures` or `approvals`: a key's word on this very digest. */
struct endorsement {
    json_t *entry;
    struct public_key key;
    const char *state_id; /* these two only in an approval */
    const char *approved_at;
};

struct endorsements {
    struct endorsement *items;
    size_t count;
};

struct gate {
    struct pool *pool;
    const struct trust_policy *trust;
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

/* Each adds an entry to `contract`, whose digest must fit it. */
MUST_USE bool gate_sign(json_t *contract, const struct private_key *key, struct error *err);
MUST_USE bool gate_approve(struct gate *gate, json_t *contract, const struct private_key *key,
                           struct error *err);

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
