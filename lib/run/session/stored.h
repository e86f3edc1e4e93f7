/* Reading a session's file. In form 3 a step appends what is new, and then rewrites the head, so
 * whatever a head once named stays as it is for those who still read it.
 *
 *   head        as head.h has it; it says where the metadata is, which ends the file
 *   contents    of plain files, one after another, and among them parts that are no longer in use
 *   index       an archive in which plain files are WITHHELD_UNCHANGED, then the hash of each such
 *               file in hex, then its offset in 64 bits, little-endian
 *   merge base  a line of JSON for each file
 *   metadata    a line of JSON, with the places and hashes of the index and the merge base
 *
 * Forms 1 and 2 were written whole:
 *
 *   head        a line of JSON with the form's version and the archive's length
 *   archive     as archive.h has it
 *   metadata    a line of JSON, with the hashes of the archive and of the merge base
 *   merge base  in form 2: a line of JSON with its time, and another for each file */
#pragma once

#include "run/session/head.h"
#include "run/session/merge.h"
#include "sandbox/workspace/archive.h"

/* The whole file at `fd`, for as long as the pool lasts. False with errno. */
MUST_USE bool stored_map(struct pool *pool, int fd, struct bytes *out);

struct stored_parts {
    int form;          /* 0: nothing is stored */
    struct bytes file; /* up to the end of what is committed */
    struct bytes archive;
    struct bytes merge_base;
    const char *merge_base_sha256; /* NULL in form 1 */

    /* Only in form 3. */
    struct bytes index; /* which starts with the archive */
    struct bytes metadata;
    int64_t plain_files;
    int64_t sealed_at_ms;
};

/* Does not look at the parts, and so costs little. */
MUST_USE bool stored_read_metadata(struct pool *pool, struct bytes stored,
                                   struct session_metadata *meta, struct stored_parts *parts,
                                   struct error *err);
/* The part of the index that the metadata's hash is of. */
struct bytes stored_hashed_part(const struct stored_parts *parts);
/* The files borrow their content from the mapping. In form 3 plain ones have their hashes, and
 * their content is not read. */
MUST_USE bool stored_read_files(struct pool *pool, const struct stored_parts *parts,
                                const struct session_metadata *meta, struct files *files,
                                struct error *err);
/* Before their content is used: checks those of `files` that are stored against their hashes. */
MUST_USE bool stored_check_contents(const struct stored_parts *parts, const struct files *files,
                                    struct error *err);
MUST_USE bool stored_read_merge_base(struct pool *pool, const struct stored_parts *parts,
                                     struct merge_base *out, struct error *err);
