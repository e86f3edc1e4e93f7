/* Follows the symlinks among a request's files, by their text alone. */
#pragma once

#include "base/files.h"

struct symlinks {
    struct files sorted;
    int64_t effort_left; /* in bytes looked at, for all calls together */
};

struct symlinks symlinks_of(struct pool *pool, const struct files *files);

/* Where `path` leads, whether or not anything is there; "" for the workspace itself. NULL if it
 * leaves the workspace, loops, or takes more effort than is left. */
const char *symlinks_resolve(struct pool *pool, struct symlinks *links, const char *path);

/* The plain files, and each again under the name that a symlink to it or to its directory gives
 * it, up to FILES_COUNT_MAX such names. */
struct files symlinks_as_copies(struct pool *pool, const struct files *files);
