/* Follows the symlinks among a request's files, by their text alone. */
#pragma once

#include "sandbox/workspace/files.h"

struct symlinks {
    struct files sorted;
    struct files all;    /* sorted too, and empty if there is no symlink */
    int64_t effort_left; /* in bytes looked at, for all calls together */
};

struct symlinks symlinks_of(struct pool *pool, const struct files *files);

/* Where `path` leads, whether or not anything is there; "" for the workspace itself. NULL if it
 * leaves the workspace, loops, goes up from what is no directory among the files, or takes more
 * effort than is left. */
const char *symlinks_resolve(struct pool *pool, struct symlinks *links, const char *path);

/* The plain files, and what their symlinks lead to, here or in `others`, again under the names
 * that the symlinks give it, up to about FILES_COUNT_MAX such names. */
struct files symlinks_as_copies(struct pool *pool, const struct files *files,
                                const struct files *others);
