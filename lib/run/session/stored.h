/* A session's file. Its parts, in order:
 *
 *   head        SESSION_HEAD_BYTES: a line of JSON with the form's version and the archive's length
 *   archive     as archive.h has it
 *   metadata    a line of JSON, with the hashes of the archive and of the merge base
 *   merge base  from form 2 on: a line of JSON, and another for each file */
#pragma once

#include "core/secret/redact.h"
#include "run/session/merge.h"
#include "run/session/metadata.h"
#include "sandbox/workspace/archive.h"

enum { SESSION_FORM_VERSION = 2, SESSION_HEAD_BYTES = 80 };

/* The whole file at `fd`, for as long as the pool lasts. False with errno. */
MUST_USE bool stored_map(struct pool *pool, int fd, struct bytes *out);

struct stored_parts {
    struct bytes archive;
    struct bytes merge_base;
    const char *merge_base_sha256; /* NULL in form 1 */
};

/* Does not look at the parts, and so costs little. */
MUST_USE bool stored_read_metadata(struct pool *pool, struct bytes stored,
                                   struct session_metadata *meta, struct stored_parts *parts,
                                   struct error *err);
/* Checks the parts against the metadata. The files borrow from the archive. */
MUST_USE bool stored_read_files(struct pool *pool, const struct stored_parts *parts,
                                const struct session_metadata *meta, struct files *files,
                                struct merge_base *merge_base, struct error *err);

/* Writes such a file from an export. Set the first three, and leave the rest. */
struct session_writer {
    int fd;
    struct redactor redactor; /* its literals */
    struct strings left_out;  /* the paths of plain files that are not stored; sorted */

    unsigned withheld; /* a bit for each enum withheld that was seen */
    int64_t size;
    int64_t files;

    bool is_skipping;
    struct buf waiting;
    struct sha256_stream hash;
    int64_t archive_bytes;
};

struct archive_sink session_writer_begin(struct session_writer *writer);
/* Fills in the size, the count and the hash of `meta`, and syncs the file to disk. */
MUST_USE bool session_writer_finish(struct pool *pool, struct session_writer *writer,
                                    struct session_metadata *meta,
                                    const struct merge_base *merge_base, struct error *err);
void session_writer_free(struct session_writer *writer);
