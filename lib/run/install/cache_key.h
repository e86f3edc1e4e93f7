/* Private to this directory: which runs may share packages, and for how long. */
#pragma once

#include "run/install/installer.h"

struct cache_key {
    struct sha256 environment; /* the tenant, the installer, and the mirror with its rules */
    struct sha256 request;     /* that, and the packages that were asked for */
};

MUST_USE bool cache_key_make(struct backend *backend, const struct job *job,
                             const struct capability *grant, struct cache_key *out,
                             struct error *err);
/* Of the environment, the resolved packages and every file. */
struct sha256 cache_key_of_tree(const struct cache_key *key, const struct bundle *bundle);

/* Whether the request names the exact version of each, so that the mirror had no choice. */
bool is_pinned(struct pool *pool, const struct package_list *requested,
               const struct installed_list *installed);
