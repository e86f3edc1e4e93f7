/* What contracts last gave a session under each name: the common ancestor of a three-way merge. */
#pragma once

#include "base/error.h"
#include "base/files.h"

struct baseline {
    int64_t sealed_at_ms; /* of the last contract that had a file with a source */
    struct files files;   /* in order of path, with hashes and without content */
};

/* One line of JSON, and another for each file. */
void baseline_add(struct buf *out, const struct baseline *baseline);
/* No text is an empty baseline. */
MUST_USE bool baseline_read(struct pool *pool, struct bytes text, struct baseline *out,
                            struct error *err);
