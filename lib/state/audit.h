/* The audit log: append-only, and each record holds the hash of the one before. */
#pragma once

#include "core/crypto/sha256.h"
#include "core/json/json.h"
#include "state/state.h"

#define AUDIT_SEGMENT_BYTES (16 * MIB)
#define AUDIT_RECORD_MAX ((size_t)MIB)

/* A record's place in the chain. Before the first, both are zeros. */
struct audit_link {
    int64_t seq;
    struct sha256 hash;
};

/* The last whole record's, from the end of the log alone. */
MUST_USE bool audit_read_head(const struct state *state, struct audit_link *out, struct error *err);

enum durability { AUDIT_BUFFERED, AUDIT_SYNCED };

/* Gives each record its time, seq, prev and hash, and appends all of them or none. */
MUST_USE bool audit_append(const struct state *state, json_t *const records[], size_t count,
                           enum durability durability, struct error *err);

/* Told where in its segment the first record will be, once that is chained and before anything is
 * written. If it fails, with errno, nothing is. */
struct audit_notifier {
    bool (*tell)(void *context, int64_t offset);
    void *context;
};

MUST_USE bool audit_append_notifying(const struct state *state, json_t *const records[],
                                     size_t count, enum durability durability,
                                     const struct audit_notifier *notifier, struct error *err);
