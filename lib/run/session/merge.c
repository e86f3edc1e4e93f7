#include "run/session/merge.h"

#include <stdlib.h>
#include <string.h>

#include "contract/request/manifest.h"
#include "contract/request/packages.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "sandbox/workspace/archive.h"

enum { MS_NS = 1000000, INODE_BYTES = 1024 };
enum { REMEMBERED_MAX = 2 * FILES_COUNT_MAX }; /* of the names that only earlier steps gave */

struct merger {
    struct pool *pool;
    const struct merge_sides *sides;
    struct merge *out;
    /* All sorted. */
    struct files kept;
    struct files given;    /* the contract's files and inputs */
    struct files incoming; /* those of them that take the place of whatever the session has */
    struct strings sources;
    bool *is_agreed; /* for each of `kept`: the contract has the same */

    struct strings revived;  /* deleted in the session, changed on the host */
    struct strings deleted;  /* deleted on the host, unchanged in the session */
    struct strings orphaned; /* deleted on the host, changed in the session */
    bool has_edited_entrypoint;
};

static void add_all(struct pool *pool, struct files *files, const struct files *more)
{
    for (size_t i = 0; i < more->count; i++)
        POOL_PUSH(pool, files, more->items[i]);
}

static int compare_start(const void *start, const void *file)
{
    const struct bytes *wanted = start;
    return strncmp(wanted->data, ((const struct file *)file)->path, wanted->len);
}

static bool one_starts_with(const struct files *sorted, struct bytes start)
{
    return sorted->count > 0 &&
           bsearch(&start, sorted->items, sorted->count, sizeof *sorted->items, compare_start);
}

static bool has_beneath(const struct files *sorted, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    return one_starts_with(sorted, bytes_of(pool_printf(&pool, "%s/", path)));
}

static struct sha256 hash_of(const struct file *file)
{
    return file->sha256.hex[0] ? file->sha256 : sha256_of(file->content);
}

/* In all but time. Either may be NULL. */
static bool is_same(const struct file *a, const struct file *b)
{
    return a && b && a->kind == b->kind &&
           (a->kind != FILE_PLAIN || a->is_executable == b->is_executable) &&
           strcmp(hash_of(a).hex, hash_of(b).hex) == 0;
}

static bool is_deleted_on_host(const struct merger *merger, const struct file *base)
{
    return base && base->source && sorted_strings_have(&merger->sources, base->source) &&
           !files_find(&merger->given, base->path);
}

/* A file that was saved on the host while the last step ran is older than what that step built
 * without it, and make(1) would skip it. Such times move to just after the step, in their order. */
static int64_t arrival_ns(const struct merge_sides *sides, const struct file *given)
{
    const int64_t ms = given->stamp.modified_ns / MS_NS;
    const int64_t since_ms = sides->merge_base->sealed_at_ms;
    return since_ms && ms >= since_ms && ms <= sides->kept_at_ms
               ? (sides->kept_at_ms + 1) * MS_NS + ms - since_ms
               : given->stamp.modified_ns;
}

/* However old, a file that replaces another version is newer than what was built from that. */
static struct file as_replacement(const struct merger *merger, struct file given)
{
    const struct file *kept = files_find(&merger->kept, given.path);
    const int64_t after_ns = (merger->sides->kept_at_ms + 1) * MS_NS;
    if (kept && given.stamp.modified_ns < after_ns && !is_same(kept, &given))
        given.stamp.modified_ns = after_ns;
    return given;
}

/* Both sides have the same. The session's mode stays, and its time unless the host's has moved. */
static void agree(const struct merger *merger, struct file *kept, const struct file *given,
                  const struct file *base)
{
    merger->is_agreed[kept - merger->kept.items] = true;
    if (!given->stamp.is_set || (base && base->stamp.modified_ns == given->stamp.modified_ns))
        return;
    const int64_t host_ns = arrival_ns(merger->sides, given);
    kept->stamp.modified_ns =
        kept->kind == FILE_DIR ? MAX(kept->stamp.modified_ns, host_ns) : host_ns;
}

static void merge_given(struct merger *merger, struct file given, bool is_entrypoint)
{
    const struct file *base = files_find(&merger->sides->merge_base->files, given.path);
    struct file *kept = files_find(&merger->kept, given.path);
    const bool merges = given.source && base && base->source;
    if ((merges || given.kind == FILE_DIR) && is_same(kept, &given)) {
        agree(merger, kept, &given, base);
        return;
    }
    const bool is_unchanged = merges && is_same(base, &given);
    if (is_unchanged && !merger->sides->is_approved && (kept || !is_entrypoint)) {
        merger->has_edited_entrypoint |= is_entrypoint;
        return;
    }
    if (merges && !is_unchanged && !kept)
        strings_add(merger->pool, &merger->revived, given.path);
    if (given.source && !is_unchanged)
        given.stamp.modified_ns = arrival_ns(merger->sides, &given);
    POOL_PUSH(merger->pool, &merger->incoming, given);
    POOL_PUSH(merger->pool, &merger->out->files, as_replacement(merger, given));
}

/* Python takes a cached module for current if its source has the same size and second. */
static bool is_stale_cache(const struct merger *merger, const char *path)
{
    const char *cache = strstr(path, "__pycache__");
    const char *end = cache ? cache + strlen("__pycache__") : NULL;
    return cache && (cache == path || cache[-1] == '/') && (!*end || *end == '/') &&
           one_starts_with(&merger->incoming, (struct bytes){path, (size_t)(cache - path)});
}

static bool is_in_the_way(const struct merger *merger, const struct file *kept)
{
    AUTO_POOL struct pool pool = {0};
    for (const char *slash = kept->path; (slash = strchr(slash + 1, '/'));) {
        const struct file *above = files_find(
            &merger->incoming, pool_strndup(&pool, kept->path, (size_t)(slash - kept->path)));
        if (above && above->kind != FILE_DIR)
            return true;
    }
    return files_find(&merger->incoming, kept->path) ||
           (kept->kind != FILE_DIR &&
            (has_beneath(&merger->incoming, kept->path) ||
             (strcmp(kept->path, "out") == 0 && !files_find(&merger->given, "out"))));
}

static const char *unused_dir(const struct merger *merger)
{
    for (size_t number = 1;; number++) {
        const char *name = pool_printf(merger->pool, ".sbx-conflict-%zu", number);
        if (!files_find(&merger->kept, name) && !files_find(&merger->given, name) &&
            !has_beneath(&merger->given, name))
            return name;
    }
}

/* It did not count against the step that installed it, either. */
static bool is_as_installed(const struct merger *merger, const struct file *kept)
{
    for (size_t i = 0; i < ECOSYSTEM_COUNT; i++)
        if (path_beneath(kept->path, package_dirs[i]))
            return is_same(kept, files_find(&merger->sides->merge_base->files, kept->path));
    return false;
}

static void restore(const struct merger *merger, struct file kept)
{
    const struct file *listed = files_find(&merger->kept, kept.path);
    const bool is_given = listed && (merger->is_agreed[listed - merger->kept.items] ||
                                     is_as_installed(merger, &kept));
    const int64_t pages = ((int64_t)kept.content.len + PAGE_BYTES - 1) / PAGE_BYTES;
    if (!is_given)
        merger->out->restored_bytes += INODE_BYTES + (kept.kind == FILE_PLAIN) * pages * PAGE_BYTES;
    POOL_PUSH(merger->pool, &merger->out->files, kept);
}

static bool set_aside(const struct merger *merger, struct file kept, struct error *err)
{
    struct merge *out = merger->out;
    if (!out->conflict_dir)
        out->conflict_dir = unused_dir(merger);
    const char *path = kept.path;
    strings_add(merger->pool, &out->conflicts, path);
    kept.path = path_join(merger->pool, out->conflict_dir, path);
    restore(merger, kept);
    return !archive_path_is_too_deep(kept.path) ||
           fail(err, REASON_SESSION,
                "this step would replace the session's %.200s, whose path is too long to set it "
                "aside; first move or remove it in a step of its own",
                path);
}

/* Backwards, so that `last_stayed` tells whether anything in a directory has stayed. */
static bool merge_kept(struct merger *merger, struct error *err)
{
    const char *last_stayed = "";
    for (size_t i = merger->sides->kept->count; i-- > 0;) {
        const struct file *kept = files_find(&merger->kept, merger->sides->kept->items[i].path);
        const struct file *base = files_find(&merger->sides->merge_base->files, kept->path);
        const bool is_dir = kept->kind == FILE_DIR;
        if (is_stale_cache(merger, kept->path))
            continue;
        if (is_in_the_way(merger, kept)) {
            if (!is_dir && !is_same(kept, base) &&
                !is_same(kept, files_find(&merger->incoming, kept->path)) &&
                !set_aside(merger, *kept, err))
                return false;
            continue;
        }
        if (is_deleted_on_host(merger, base)) {
            const bool goes = is_same(kept, base) && !path_beneath(last_stayed, kept->path);
            if (!is_dir)
                strings_add(merger->pool, goes ? &merger->deleted : &merger->orphaned, kept->path);
            if (goes)
                continue;
        }
        restore(merger, *kept);
        last_stayed = kept->path;
    }
    return true;
}

static struct merge_base next_merge_base(const struct merger *merger)
{
    const struct merge_base *old = merger->sides->merge_base;
    struct merge_base next = {merger->sources.count > 0 ? merger->sides->sealed_at_ms
                                                        : old->sealed_at_ms};
    for (size_t i = 0; i < old->files.count && next.files.count < REMEMBERED_MAX; i++) {
        const struct file *base = &old->files.items[i];
        if (!files_find(&merger->given, base->path) && !is_deleted_on_host(merger, base) &&
            (base->source || files_find(&merger->kept, base->path)))
            POOL_PUSH(merger->pool, &next.files, *base);
    }
    const struct files *given = &merger->given;
    for (size_t i = 0; i < given->count; i++) /* a directory can be given twice */
        if (i == 0 || strcmp(given->items[i].path, given->items[i - 1].path) != 0)
            POOL_PUSH(merger->pool, &next.files, given->items[i]);
    manifest_hash(&next.files);
    files_sort(&next.files);
    return next;
}

static void warn_of(const struct merger *merger, struct strings paths, const char *what)
{
    enum { NAMED_MAX = 20 };
    if (paths.count == 0)
        return;
    strings_sort(&paths);
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "session: %s: ", what);
    text_add_names(&text, &paths, NAMED_MAX);
    strings_add(merger->pool, &merger->out->warnings, buf_keep(&text, merger->pool).data);
}

static void add_warnings(const struct merger *merger)
{
    struct merge *out = merger->out;
    if (out->conflict_dir)
        warn_of(merger, out->conflicts,
                pool_printf(merger->pool,
                            "this step's files conflict with what the session had changed, whose "
                            "versions were moved to %s/",
                            out->conflict_dir));
    warn_of(merger, merger->revived,
            "deleted in the session but changed on the host, and so put back");
    warn_of(merger, merger->deleted, "deleted on the host, and so in the session too");
    warn_of(merger, merger->orphaned,
            "deleted on the host but changed in the session, and so kept");
    if (merger->has_edited_entrypoint)
        strings_add(merger->pool, &out->warnings,
                    "session: an earlier step changed the entrypoint, and that version runs");
}

bool session_merge(struct pool *pool, const struct merge_sides *sides, struct merge *out,
                   struct error *err)
{
    const struct request *request = sides->request;
    struct merger merger = {pool, sides, out};
    *out = (struct merge){0};
    add_all(pool, &merger.kept, sides->kept);
    add_all(pool, &merger.given, &request->files);
    add_all(pool, &merger.given, &request->inputs);
    add_all(pool, &merger.incoming, &request->inputs);
    files_sort(&merger.kept);
    merger.is_agreed = pool_alloc(pool, merger.kept.count + 1, sizeof *merger.is_agreed);
    files_sort(&merger.given);

    const struct file *entrypoint =
        request->entrypoint ? manifest_find(&request->files, request->entrypoint) : NULL;
    for (size_t i = 0; i < request->files.count; i++) {
        const struct file *given = &request->files.items[i];
        if (given->source)
            strings_add(pool, &merger.sources, given->source);
        merge_given(&merger, *given,
                    given == entrypoint || is_same_text(given->path, request->entrypoint));
    }
    for (size_t i = 0; i < request->inputs.count; i++)
        POOL_PUSH(pool, &out->inputs, as_replacement(&merger, request->inputs.items[i]));
    strings_sort(&merger.sources);
    files_sort(&merger.incoming);
    out->merge_base = next_merge_base(&merger);
    if (!merge_kept(&merger, err))
        return false;
    add_warnings(&merger);
    return true;
}
