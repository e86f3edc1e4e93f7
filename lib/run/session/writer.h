/* Storing a session, in the form that stored.h describes. Each of these needs the session's lock.
 * Until a commit has succeeded, what was stored before is whole. */
#pragma once

#include "core/secret/redact.h"
#include "run/session/store.h"

/* Set the first seven, and leave the rest zero. */
struct session_writer {
    struct pool *pool;
    const struct session *session;
    const struct stored_parts *old;
    struct files stored;      /* the files in `old`, whose contents are not written again */
    struct files known;       /* what an entry that comes as unchanged holds */
    struct redactor redactor; /* its literals, or NULL */
    struct strings left_out;  /* the paths of plain files that are not stored; sorted */

    unsigned withheld; /* a bit for each enum withheld that was seen */

    bool is_open;
    bool has_index; /* if not, the files stay as they are */
    bool is_skipping;
    bool is_committed;
    int fd;
    int64_t written_to; /* the offset at which `waiting` belongs */
    struct buf waiting;
    struct buf archive;
    struct buf hashes;
    struct buf offsets;
    int64_t size;
    int64_t files;
    int64_t content_at;
    struct sha256_stream content_hash;
};

/* The first gives a sink for the export of a whole workspace. The second takes files in the order
 * of an archive. Without either, which needs form 3, the files stay as they are. */
struct archive_sink session_writer_begin(struct session_writer *writer);
MUST_USE bool session_writer_add_files(struct session_writer *writer, const struct files *files,
                                       struct error *err);
/* Fills in the size, the count and the hash of `meta`. It syncs to disk unless only the head
 * changes. A `merge_base` that is NULL stays as it is, which needs form 3. */
MUST_USE bool session_writer_commit(struct session_writer *writer, struct session_metadata *meta,
                                    const struct merge_base *merge_base, struct error *err);
/* Takes back whatever was written and not committed. */
void session_writer_free(struct session_writer *writer);
