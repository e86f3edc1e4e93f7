/* What contracts last gave a session under each name: the common ancestor of a three-way merge. */
#pragma once

#include "core/base/error.h"
#include "sandbox/workspace/files.h"

struct merge_base {
    int64_t sealed_at_ms; /* of the last contract that had a file with a source */
    struct files files;   /* in order of path, with hashes and without content */
};

/* One line of JSON, and another for each file. */
void merge_base_add(struct buf *out, const struct merge_base *merge_base);
/* No text is an empty merge base. */
MUST_USE bool merge_base_read(struct pool *pool, struct bytes text, struct merge_base *out,
                              struct error *err);
