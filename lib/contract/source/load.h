/* Takes one file into memory, within the bounds of sandbox/workspace/files.h. Errors do not name
 * the file. */
#pragma once

#include <sys/stat.h>

#include "contract/source/tree.h"

/* Whether `path` can name a file in a workspace. */
MUST_USE bool load_check_path(const char *path, struct error *err);

/* Reads `fd`, which `status` describes, to its end, and appends it to `out` as `path`. */
MUST_USE bool load_file(struct pool *pool, int fd, const struct stat *status, const char *path,
                        struct tree_tally *tally, struct files *out, struct error *err);
MUST_USE bool load_dir(struct pool *pool, const struct stat *status, const char *path,
                       struct tree_tally *tally, struct files *out, struct error *err);
MUST_USE bool load_link(struct pool *pool, const char *target, const struct stat *status,
                        const char *path, struct tree_tally *tally, struct files *out,
                        struct error *err);
