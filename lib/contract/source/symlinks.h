/* Finds a path among a request's files, and follows their symlinks by their text alone. */
#pragma once

#include "sandbox/workspace/files.h"

/* A copy of both lists in order of path, which cannot grow. */
struct files files_sorted(struct pool *pool, const struct files *first, const struct files *second);
/* NULL if there is none at `path`. */
const struct file *sorted_files_find(const struct files *sorted, const char *path);

struct symlinks {
    struct files sorted; /* all the files, or none if there is no symlink */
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
