/* Trees of files that runs share, kept between runners. Each is named by a hash of what it was made
 * from, never changes, and is locked while a run uses it. Deleting the cache loses nothing. */
#pragma once

#include "core/base/list.h"
#include "sandbox/workspace/files.h"

struct cache_recipe {
    const char *key; /* all that the tree depends on, apart from its sources */
    /* The paths of the host whose change outdates the tree. */
    void (*list_sources)(struct pool *pool, struct strings *out);
    /* With absolute paths. */
    struct files (*list_files)(struct pool *pool, const void *context);
    const void *context;
};

/* The directory that holds the tree, which is made if need be and stays while the pool does.
 * NULL if there is no place for one. */
const char *cache_get(struct pool *pool, const struct cache_recipe *recipe);
