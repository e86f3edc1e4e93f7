/* Where a run's patches and commits are kept: changes/EXPIRY-KEY/ in the state directory. The
 * expiry is in the name, so that sbx-reap need read nothing. */
#pragma once

#include "run/changes/patch.h"
#include "state/state.h"

#define CHANGES_DIR "changes"

struct change_store {
    struct pool *pool;
    const struct state *state;
    const char *name; /* from the state directory */
    bool is_used;
};

/* Makes the run's directory, and `path` in it. -1 with errno. */
int change_store_open(struct change_store *store, const char *path);
/* As the user can type it from any directory. */
const char *change_store_path(const struct change_store *store, const char *name);

/* Returns where the whole patch is, or NULL with errno. */
const char *change_store_patch(struct change_store *store, const struct change_set *set,
                               enum patch_part part, bool is_synced);
/* The same for when the state directory has failed: a private file among the temporary ones. */
const char *patch_rescue(const struct change_set *set, enum patch_part part);
