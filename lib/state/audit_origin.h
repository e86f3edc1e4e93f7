/* Where a log's chain begins. A prune appends a `checkpoint` record, and takes effect when a copy
 * of that becomes audit/checkpoint.json. An archive has the segments and the identity of a state
 * directory, and archive.json says which records it holds. */
#pragma once

#include "state/audit.h"

#define AUDIT_CHECKPOINT AUDIT_SEGMENTS "/checkpoint.json"
#define AUDIT_ARCHIVE_MANIFEST "archive.json"

struct audit_origin {
    struct audit_link after; /* the record before the first */
    const char *earlier;     /* the archive that holds that one, or NULL */

    json_t *checkpoint; /* NULL if the log was never pruned */
    struct audit_link checkpoint_link;
    bool is_damaged; /* the checkpoint or manifest is there, and was left unused */

    bool is_archive;
    const char *state_id;   /* an archive's */
    struct audit_link last; /* of an archive */
};

/* False with errno. */
MUST_USE bool audit_origin_read(struct pool *pool, const struct state *state,
                                struct audit_origin *out);
/* The same, but damage is an error too. */
MUST_USE bool audit_origin_require(struct pool *pool, const struct state *state,
                                   struct audit_origin *out, struct error *err);

/* archive.json. The caller owns it. */
json_t *audit_archive_manifest(const struct audit_origin *archive);
