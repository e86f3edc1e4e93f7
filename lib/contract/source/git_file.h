/* Reads git's own files, which may be anything: a repository can come from a stranger. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"

#define GIT_TEXT_BYTES_MAX (4 * MIB) /* an ignore file, or a configuration */
#define GIT_INDEX_BYTES_MAX (256 * MIB)
#define GIT_TOTAL_BYTES_MAX (512 * MIB) /* all of them, and what is made of them */

struct git_reader {
    struct pool *pool;
    size_t spent; /* against GIT_TOTAL_BYTES_MAX */
};

MUST_USE bool git_spend(struct git_reader *reader, size_t bytes, const char *path,
                        struct error *err);

enum git_links { FOLLOW_LINK, SKIP_LINK };

/* Leaves `out` empty if there is no regular file at `path`, which may be NULL. */
MUST_USE bool git_file_read(struct git_reader *reader, const char *path, enum git_links links,
                            int64_t max, struct buf *out, struct error *err);
