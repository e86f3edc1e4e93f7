/* The package cache, in the state directory:
 *
 *   tree-HASH/     see tree.h
 *   request-HASH   a link to the tree that a request resolved to, made at the time that it did
 *   lock           a byte for each hash, which whoever fills it locks, and one for the rest
 *
 * Every lock is the kernel's, so a runner that dies holds none. */
#pragma once

#include "run/install/tree.h"
#include "state/state.h"

#define PACKAGE_CACHE_DIR "packages"

struct package_cache {
    struct pool *pool; /* a tree that is found or stored stays locked until this is freed */
    int fd;
};

/* False with errno. */
MUST_USE bool cache_open(struct pool *pool, const struct state *state, bool may_create,
                         struct package_cache *out);

/* Returns a descriptor that holds the lock of a hash, or with NULL the lock under which trees are
 * added and removed. -1 with errno: ETIME if the deadline or a cancellation comes first. */
int cache_lock(const struct package_cache *cache, const struct sha256 *hash, int64_t deadline_ms);

MUST_USE bool cache_find(const struct package_cache *cache, const struct sha256 *request,
                         struct package_tree *out, int64_t *resolved_at_ms);
/* For one that the caller will not use after all. */
void cache_release(const struct package_tree *tree);
/* So that it is not found again. */
void cache_mark_damaged(const struct package_tree *tree);

struct cache_addition {
    struct sha256 request;
    struct sha256 tree;
    const struct files *files;
    int64_t max_bytes; /* of the whole cache */
    int64_t deadline_ms;
};

/* Sets the name and the descriptor of a tree that is otherwise described. */
MUST_USE bool cache_store(const struct package_cache *cache, const struct cache_addition *addition,
                          struct package_tree *tree, struct error *err);

/* The rest is for whoever holds the lock of NULL. */
struct cache_entry {
    struct package_tree tree; /* not open; it has no tenant if it has no record */
    bool is_finished;
    int64_t used_at_ms;
};

struct cache_listing {
    struct {
        struct cache_entry *items; /* the one that was used longest ago comes first */
        size_t count;
    } trees;
    struct pairs requests; /* the name of each, and of its tree */
};

/* False with errno, which for the last two is EWOULDBLOCK if the tree is in use. */
MUST_USE bool cache_list(const struct package_cache *cache, struct cache_listing *out);
MUST_USE bool cache_is_unused(const struct package_cache *cache, const char *tree);
MUST_USE bool cache_remove(const struct package_cache *cache, const char *tree);
/* Removes the requests that lead to a tree which is gone, or to `tree` unless that is NULL. Returns
 * how many are left. */
int64_t cache_forget_requests(const struct package_cache *cache, const struct pairs *requests,
                              const char *tree);
