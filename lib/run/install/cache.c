#include "run/install/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/directory.h"
#include "core/os/fd.h"

static const char tree_prefix[] = "tree-";
static const char request_prefix[] = "request-";

bool cache_open(struct pool *pool, const struct state *state, bool may_create,
                struct package_cache *out)
{
    const int fd = dir_open(state->fd, PACKAGE_CACHE_DIR, may_create ? 0700 : 0);
    *out = (struct package_cache){pool, fd < 0 ? -1 : fd_keep(pool, fd)};
    return fd >= 0;
}

int cache_lock(const struct package_cache *cache, const struct sha256 *hash, int64_t deadline_ms)
{
    enum { RETRY_MS = 10, OFFSET_DIGITS = 15 };
    AUTO_FD int fd = openat(cache->fd, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct flock byte = {.l_type = F_WRLCK, .l_len = 1};
    if (hash)
        byte.l_start = 1 + strtoll(pool_strndup(cache->pool, hash->hex, OFFSET_DIGITS), NULL, 16);
    while (fd >= 0 && fcntl(fd, F_OFD_SETLK, &byte) != 0) {
        if (errno != EAGAIN)
            return -1;
        if (cancel_cause() || steady_ms() >= deadline_ms) {
            errno = ETIME;
            return -1;
        }
        cancel_poll(NULL, 0, RETRY_MS);
    }
    return fd_take(&fd);
}

static bool is_named(const char *name, const char *prefix)
{
    return starts_with(name, prefix) && is_sha256_hex(name + strlen(prefix));
}

/* "" if it leads to no name of a tree. */
static const char *tree_of(const struct package_cache *cache, const char *request)
{
    char name[sizeof tree_prefix + SHA256_HEX_LEN + 1] = "";
    const bool is_read = readlinkat(cache->fd, request, name, sizeof name - 1) > 0;
    return is_read && is_named(name, tree_prefix) ? pool_strdup(cache->pool, name) : "";
}

static int open_locked(const struct package_cache *cache, const char *tree, int kind)
{
    AUTO_FD int fd = dir_open(cache->fd, tree, 0);
    return fd >= 0 && flock(fd, kind | LOCK_NB) == 0 ? fd_take(&fd) : -1;
}

/* A removal begins with the record, so a tree that has one under the lock is whole. */
static bool hold(const struct package_cache *cache, const char *name, struct package_tree *out)
{
    AUTO_FD int fd = open_locked(cache, name, LOCK_SH);
    struct package_tree tree = {name, fd};
    if (fd < 0 || !tree_describe(cache->pool, &tree, TREE_RECORD) ||
        faccessat(fd, package_dirs[tree.ecosystem], F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    (void)futimens(fd, NULL);
    fd_keep(cache->pool, fd_take(&fd));
    *out = tree;
    return true;
}

bool cache_find(const struct package_cache *cache, const struct sha256 *request,
                struct package_tree *out, int64_t *resolved_at_ms)
{
    const char *name = pool_printf(cache->pool, "%s%s", request_prefix, request->hex);
    struct stat info;
    if (fstatat(cache->fd, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    *resolved_at_ms = timespec_ms(info.st_mtim);
    return hold(cache, tree_of(cache, name), out);
}

void cache_release(const struct package_tree *tree)
{
    (void)flock(tree->fd, LOCK_UN);
}

void cache_mark_damaged(const struct package_tree *tree)
{
    (void)unlinkat(tree->fd, TREE_RECORD, 0);
}

static struct cache_entry entry_of(const struct package_cache *cache, const char *name)
{
    AUTO_FD int fd = dir_open(cache->fd, name, 0);
    struct cache_entry entry = {{name, fd}};
    struct stat info;
    if (fstat(fd, &info) == 0)
        entry.used_at_ms = timespec_ms(info.st_mtim);
    /* In the order in which a writer renames it. */
    if (!tree_describe(cache->pool, &entry.tree, STAGED_RECORD))
        entry.is_finished = tree_describe(cache->pool, &entry.tree, TREE_RECORD);
    entry.tree.fd = -1;
    return entry;
}

static int compare_uses(const void *a, const void *b)
{
    const int64_t left = ((const struct cache_entry *)a)->used_at_ms;
    const int64_t right = ((const struct cache_entry *)b)->used_at_ms;
    return (left > right) - (left < right);
}

bool cache_list(const struct package_cache *cache, struct cache_listing *out)
{
    struct pool *pool = cache->pool;
    *out = (struct cache_listing){0};
    AUTO_DIR DIR *dir = dir_open_at(cache->fd, ".");
    for (const char *name; dir && (name = dir_next(dir));)
        if (is_named(name, tree_prefix))
            POOL_PUSH(pool, &out->trees, entry_of(cache, pool_strdup(pool, name)));
        else if (is_named(name, request_prefix))
            POOL_PUSH(pool, &out->requests,
                      (struct pair){pool_strdup(pool, name), tree_of(cache, name)});
    if (!dir || errno != 0)
        return false;
    if (out->trees.count > 1)
        qsort(out->trees.items, out->trees.count, sizeof *out->trees.items, compare_uses);
    return true;
}

bool cache_is_unused(const struct package_cache *cache, const char *tree)
{
    AUTO_FD int fd = open_locked(cache, tree, LOCK_EX);
    return fd >= 0;
}

bool cache_remove(const struct package_cache *cache, const char *tree)
{
    AUTO_FD int fd = open_locked(cache, tree, LOCK_EX);
    return fd >= 0 && (unlinkat(fd, TREE_RECORD, 0) == 0 || errno == ENOENT) &&
           dir_remove(cache->fd, tree);
}

int64_t cache_forget_requests(const struct package_cache *cache, const struct pairs *requests,
                              const char *tree)
{
    int64_t left = 0;
    for (size_t i = 0; i < requests->count; i++) {
        const struct pair *request = &requests->items[i];
        if (is_same_text(request->value, tree) ||
            faccessat(cache->fd, request->value, F_OK, 0) != 0)
            (void)unlinkat(cache->fd, request->name, 0);
        else
            left++;
    }
    return left;
}

static bool fail_to_write(struct error *err)
{
    return fail_errno(err, REASON_STATE,
                      "cannot write to the state directory's " PACKAGE_CACHE_DIR);
}

/* What dead runners left goes in any case, and then what was used longest ago. */
static bool make_room(const struct package_cache *own, int64_t bytes, int64_t max_bytes,
                      struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct package_cache cache = {&pool, own->fd};
    struct cache_listing listing;
    if (!cache_list(&cache, &listing))
        return fail_to_write(err);
    const struct cache_entry *trees = listing.trees.items;
    bytes += (1 + cache_forget_requests(&cache, &listing.requests, NULL)) * TREE_BLOCK_BYTES;
    for (size_t i = 0; i < listing.trees.count; i++)
        if (trees[i].is_finished || !cache_remove(&cache, trees[i].tree.name))
            bytes += trees[i].tree.disk_bytes;
    for (size_t i = 0; i < listing.trees.count && bytes > max_bytes; i++)
        if (trees[i].is_finished && cache_remove(&cache, trees[i].tree.name))
            bytes -= trees[i].tree.disk_bytes;
    return bytes <= max_bytes ||
           fail(err, REASON_STATE,
                "packages that are in use fill the policy's mirror.cache.max_bytes");
}

/* The audit log is on the same disk, and no run starts without it. */
static bool check_disk(const struct package_cache *cache, int64_t bytes, struct error *err)
{
    const int64_t spare_bytes = 16 * MIB;
    struct statvfs disk;
    return fstatvfs(cache->fd, &disk) != 0 || disk.f_blocks == 0 ||
           disk.f_bavail * disk.f_frsize >= (uint64_t)(bytes + spare_bytes) ||
           fail(err, REASON_STATE, "the disk of the state directory is nearly full");
}

/* Only one who has the lock of its hash may be writing a tree, so what is there is a remnant. */
static bool reserve(const struct package_cache *cache, const struct cache_addition *addition,
                    struct package_tree *tree, struct error *err)
{
    AUTO_FD int lock = cache_lock(cache, NULL, addition->deadline_ms);
    if (lock < 0 || (!cache_remove(cache, tree->name) && errno != ENOENT))
        return fail_to_write(err);
    if (!make_room(cache, tree->disk_bytes, addition->max_bytes, err) ||
        !check_disk(cache, tree->disk_bytes, err))
        return false;
    if (mkdirat(cache->fd, tree->name, 0700) != 0 ||
        (tree->fd = open_locked(cache, tree->name, LOCK_SH)) < 0)
        return fail_to_write(err);
    fd_keep(cache->pool, tree->fd);
    return tree_stage(tree) || fail_to_write(err);
}

static bool add_tree(const struct package_cache *cache, const struct cache_addition *addition,
                     struct package_tree *tree, struct error *err)
{
    AUTO_FD int lock = cache_lock(cache, &addition->tree, addition->deadline_ms);
    if (lock < 0)
        return fail_to_write(err);
    if (hold(cache, tree->name, tree))
        return true;
    if (reserve(cache, addition, tree, err) &&
        (tree_write(tree, addition->files, addition->deadline_ms) || fail_to_write(err)))
        return true;
    if (tree->fd >= 0)
        (void)dir_remove(cache->fd, tree->name);
    return false;
}

static bool add_request(const struct package_cache *cache, const struct cache_addition *addition,
                        const char *tree, struct error *err)
{
    const char *name = pool_printf(cache->pool, "%s%s", request_prefix, addition->request.hex);
    AUTO_FD int lock = cache_lock(cache, NULL, addition->deadline_ms);
    if (lock < 0 || (unlinkat(cache->fd, name, 0) != 0 && errno != ENOENT))
        return fail_to_write(err);
    return make_room(cache, 0, addition->max_bytes, err) &&
           (symlinkat(tree, cache->fd, name) == 0 || fail_to_write(err));
}

bool cache_store(const struct package_cache *cache, const struct cache_addition *addition,
                 struct package_tree *tree, struct error *err)
{
    tree->name = pool_printf(cache->pool, "%s%s", tree_prefix, addition->tree.hex);
    tree->fd = -1;
    if (tree->disk_bytes + TREE_BLOCK_BYTES > addition->max_bytes)
        return fail(err, REASON_STATE,
                    "they take %s on disk, which is above the policy's mirror.cache.max_bytes",
                    size_format_rounded(tree->disk_bytes + TREE_BLOCK_BYTES).text);
    return add_tree(cache, addition, tree, err) && add_request(cache, addition, tree->name, err);
}
