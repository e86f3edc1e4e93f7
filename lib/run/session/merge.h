/* A step's workspace: a three-way merge, file by file, of what the session holds and what the
 * contract gives. sbx-sessions(7) has the table of outcomes. */
#pragma once

#include "contract/request/request.h"

/* What contracts last gave a session under each name: the common ancestor. */
struct merge_base {
    int64_t sealed_at_ms; /* of the last contract that had a file with a source */
    struct files files;   /* in order of path, with hashes and without content */
};

struct merge_sides {
    const struct files *kept; /* in the order of an archive */
    int64_t kept_at_ms;
    const struct merge_base *merge_base;
    const struct request *request;
    int64_t sealed_at_ms; /* of its contract */
    bool is_approved;     /* then the files that the approver saw are the ones that run */
};

struct merge {
    struct files files;  /* all but the contract's inputs; none lies beneath a link */
    struct files inputs; /* the contract's, but for their times */
    struct merge_base merge_base;
    int64_t restored_bytes; /* the memory of the files that only the session has, less packages */

    const char *conflict_dir;
    struct strings conflicts; /* the session's versions of these are in `conflict_dir` */
    struct strings warnings;  /* what was decided, for the result */
};

MUST_USE bool session_merge(struct pool *pool, const struct merge_sides *sides, struct merge *out,
                            struct error *err);
