/* One document through the human gate. */
#pragma once

#include "contract/policy/watch.h"
#include "core/crypto/ed25519.h"
#include "core/json/source.h"
#include "state/state.h"

struct approver {
    struct private_key key;
    struct policy_watch *watch;
    struct state state;   /* where decisions are recorded */
    const char *state_id; /* where what is approved may run */
    bool has_decided;     /* and need not be asked */
};

struct approval_decision {
    json_t *doc; /* kept in the pool: the item's own document, or a refusal */
    enum exit_code exit_code;
    struct error aside; /* why a refusal is not on record; REASON_NONE if it is */
};

/* Takes over the item's document. */
struct approval_decision approver_answer(const struct approver *approver, struct pool *pool,
                                         const struct source_item *item);
