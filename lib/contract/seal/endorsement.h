/* The entries of a contract's `signatures` and `approvals`: making them, and checking that each is
 * its key's word on this very digest. Whether that key is trusted is for gate.h. */
#pragma once

#include "core/crypto/ed25519.h"
#include "core/json/json.h"

enum endorser_role { ROLE_ISSUER, ROLE_APPROVER };
enum { ENDORSEMENTS_MAX = 16 };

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

/* Each adds an entry to `contract`, whose digest must fit it. */
MUST_USE bool endorse_as_issuer(json_t *contract, const struct private_key *key, struct error *err);
MUST_USE bool endorse_as_approver(json_t *contract, const struct private_key *key,
                                  const char *state_id, struct endorsement *out, struct error *err);

/* One bad entry fails them all, with REASON_SIGNATURE or REASON_APPROVAL. */
MUST_USE bool endorsements_read(struct pool *pool, json_t *contract, enum endorser_role role,
                                struct endorsements *out, struct error *err);
/* The entry by `key`, or NULL. */
const struct endorsement *endorsements_find(const struct endorsements *list,
                                            const struct public_key *key);
