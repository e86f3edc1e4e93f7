/* Checks the whole chain in one pass, and says where it is broken. */
#pragma once

#include "state/audit_reader.h"

/* A `verification` document, kept in the pool; NULL if the log cannot be read. `kept` may be NULL,
 * or a head from earlier that the log, or else its archive, must still hold. */
json_t *verify_log(struct pool *pool, const struct state *state, const struct audit_link *kept,
                   struct error *err);
/* The same for the records after `after` alone. */
json_t *verify_from(struct pool *pool, const struct state *state, const struct audit_link *after,
                    const struct audit_link *kept, struct error *err);

/* For a caller that reads the lines itself. */
struct verifier;

struct verifier *verifier_new(struct pool *pool, const struct audit_reader *reader,
                              const struct audit_link *after);
/* `record` is what audit_record_parse made of `line`, and loses its hash. */
void verifier_take(struct verifier *verifier, struct bytes line, json_t *record);
/* Gives the furthest record so far, and returns whether that matched its hash. */
bool verifier_head(const struct verifier *verifier, struct audit_link *out);
json_t *verifier_conclude(struct verifier *verifier);
