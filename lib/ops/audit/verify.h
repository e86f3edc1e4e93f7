/* Checks the whole chain in one pass, and says where it is broken. */
#pragma once

#include "state/audit.h"

/* A head is written SEQ:HASH. */
void head_add(struct buf *out, const struct audit_link *head);
MUST_USE bool head_parse(const char *text, struct audit_link *out, struct error *err);

/* A `verification` document, kept in the pool; NULL if the log cannot be read. `kept` may be NULL,
 * or a head from earlier that the log must still hold. */
json_t *verify_log(struct pool *pool, const struct state *state, const struct audit_link *kept,
                   struct error *err);
