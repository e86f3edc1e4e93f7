/* Writes the archive of one log: DIR/STATE_ID, which sbx-audit reads like a state directory. Files
 * are copied, so it may be on any file system. They count once archive.json names them. */
#pragma once

#include "state/audit_origin.h"

struct archive {
    struct state dir;
    struct audit_origin holds;
    int model;    /* the live log, whose readers are the archive's too */
    int draft;    /* the segment that is being written, or -1 */
    off_t size;   /* of that */
    int64_t name; /* of the last segment */
    struct buf unwritten;
};

/* Makes the directory for the log at `state_path`, and gives it to that log's owner. It comes
 * before log_open, since root may name a place where the owner could make nothing. */
MUST_USE bool archive_prepare(struct pool *pool, const char *top, const char *state_path,
                              struct state *out, struct error *err);

/* Fails unless the archive is empty or reaches to where the log begins. Hold the log's prune lock,
 * and close `out` even if this fails. */
MUST_USE bool archive_open(struct pool *pool, const struct state *dir, const struct state *state,
                           const struct audit_origin *origin, struct archive *out,
                           struct error *err);
/* `seq` is the furthest record before this line. */
MUST_USE bool archive_add(struct archive *archive, struct bytes line, int64_t seq,
                          struct error *err);
/* Afterwards, not even a power cut takes a record up to `last`. */
MUST_USE bool archive_commit(struct archive *archive, const struct audit_link *last,
                             struct error *err);
/* Removes what was not committed. */
void archive_close(struct archive *archive);
