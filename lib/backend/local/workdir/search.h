/* Goes through all of an overlay's directory for the names that need a closer look. A directory
 * that has not changed since the last search costs one stat(2). */
#pragma once

#include "backend/local/workdir/parts.h"
#include "backend/local/workdir/search_cache.h"

enum finding_kind {
    FOUND_SECRET = 1, /* by its name alone, or it cannot be looked into */
    FOUND_LIKELY,     /* a secret unless git has its content */
    FOUND_KEY_NAME,   /* the same, if it holds a private key */
    FOUND_SETTINGS,   /* a secret if it holds a token */
    FOUND_GIT_CONFIG,
    FOUND_GIT_LOG,
    FOUND_LARGE_PACK,
    FOUND_FOREIGN, /* its owner or its group has no name in the sandbox */
    FOUND_LINK,
    FOUND_DIRECTORY, /* only in the cache */
};

struct finding {
    enum finding_kind kind;
    size_t overlay;
    const char *path; /* relative to that */
};

struct findings {
    struct finding *items;
    size_t count;
};

MUST_USE bool search_overlay(struct pool *pool, const struct mask_request *request, size_t overlay,
                             struct search_cache *cache, struct findings *out, struct error *err);

/* Through no link. -1 with errno. */
int open_beneath(int top, const char *path, int flags);
