/* Private to this directory: what workdir.c is made of. */
#pragma once

#include "backend/local/view.h"
#include "contract/policy/policy.h"
#include "contract/source/ignore.h"
#include "run/job/workdir.h"
#include "state/state.h"

#define FIX_WITH_DIR "copy its files in with --dir instead"

/* place.c: whether the directory can be an overlay, and its place in the view. */
MUST_USE bool place_check(struct pool *pool, const char *path, struct error *err);
MUST_USE bool place_in_view(struct pool *pool, struct view *view, const char *path,
                            struct error *err);

/* git_dirs.c: sets the two git directories. Returns one that needs an overlay, or NULL. */
const char *git_dirs_find(struct pool *pool, const char *top, const struct view *view,
                          struct workdir *workdir, struct strings *warnings);

/* git_settings.c */
MUST_USE bool git_settings_collect(struct pool *pool, const struct workdir *workdir,
                                   struct files *home_files, struct error *err);

struct mask_request {
    const struct workdir *workdir;
    const struct state *state; /* for the cache; may be NULL */
    struct ignore_rules hide;
    struct ignore_rules show;
    struct strings private_paths; /* sbx's own, which nothing shows; absolute */
    _Atomic bool is_called_off;
};

struct mask_outcome {
    struct mask mask;
    struct strings hidden; /* in the first overlay */
    struct strings links;  /* likewise */
    struct strings warnings;
    struct search_cache *cache; /* to be saved */
};

/* mask.c */
MUST_USE bool mask_make(struct pool *pool, const struct mask_request *request,
                        struct mask_outcome *out, struct error *err);
