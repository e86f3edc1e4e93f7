/* A session's file, and the merge of what it holds with a contract's files. */
#include <string.h>

#include "contract/request/manifest.h"
#include "core/base/path.h"
#include "documents.h"
#include "run/session/difference.h"
#include "run/session/stored.h"

/* In the order of an archive. */
static const char *const paths[] = {"a", "a/a", "a/a/a", "a/b", "a.b", "b", "out", "out/a"};

static const struct file *at_path(const struct files *files, const char *path)
{
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->items[i].path, path) == 0)
            return &files->items[i];
    return NULL;
}

/* A byte for each path says whether it is there, and as what. */
static struct files tree_of(struct pool *pool, const uint8_t *choices, bool is_given)
{
    struct files files = {0};
    for (size_t i = 0; i < LEN(paths); i++) {
        const struct file *parent = at_path(&files, path_dirname(pool, paths[i]));
        const enum file_kind kind = choices[i] & 3;
        if (kind > FILE_LINK || (strchr(paths[i], '/') && (!parent || parent->kind != FILE_DIR)))
            continue;
        const char *content = kind == FILE_DIR ? "" : pool_printf(pool, "%d", choices[i] & 12);
        POOL_PUSH(pool, &files,
                  (struct file){paths[i], bytes_of(content), .kind = kind,
                                .source = is_given && !(choices[i] & 16) ? "dir" : NULL});
    }
    return files;
}

static struct merge merge(struct pool *pool, const struct files *kept,
                          const struct merge_base *merge_base, struct files given)
{
    const struct request request = {.files = given};
    struct merge merged = {0};
    struct error err;
    if (session_merge(pool, &(struct merge_sides){kept, 0, merge_base, &request}, &merged, &err))
        require(manifest_check(&merged.files, &(struct files){0}, 0, &err),
                "no path is there twice, or beneath a file or a link");
    return merged;
}

static bool is_like(const struct file *a, const struct file *b)
{
    return b && a->kind == b->kind && strcmp(a->content.data, b->content.data) == 0;
}

static bool is_removed(const struct difference *difference, const char *path)
{
    for (size_t i = 0; i < difference->removals.count; i++)
        if (path_beneath(path, difference->removals.items[i]))
            return true;
    return false;
}

static void check_difference(struct pool *pool, const struct files *kept,
                             const struct merge *merged)
{
    const struct difference difference = session_difference(pool, kept, merged, false);
    for (size_t i = 0; i < merged->files.count; i++) {
        const struct file *file = &merged->files.items[i];
        require(
            at_path(&difference.files, file->path) ||
                (is_like(file, at_path(kept, file->path)) && !is_removed(&difference, file->path)),
            "a live sandbox gets or keeps each file of the merge");
    }
    for (size_t i = 0; i < kept->count; i++) {
        const struct file *file = &kept->items[i];
        require(file->kind == FILE_DIR || at_path(&merged->files, file->path) ||
                    is_removed(&difference, file->path),
                "a live sandbox loses each file that the merge drops");
    }
}

static void merge_three(struct pool *pool, const uint8_t *choices)
{
    const struct files base = tree_of(pool, choices, true);
    const struct files kept = tree_of(pool, choices + LEN(paths), false);
    const struct files given = tree_of(pool, choices + 2 * LEN(paths), true);
    const struct merge first = merge(pool, &(struct files){0}, &(struct merge_base){0}, base);
    const struct merge second = merge(pool, &kept, &first.merge_base, given);
    check_difference(pool, &kept, &second);
    for (size_t i = 0; i < kept.count; i++) {
        const struct file *file = &kept.items[i];
        const char *path = strings_have(&second.conflicts, file->path)
                               ? path_join(pool, second.conflict_dir, file->path)
                               : file->path;
        require(file->kind == FILE_DIR || is_like(file, at_path(&base, file->path)) ||
                    is_like(file, at_path(&second.files, path)),
                "what the session changed stays, or is set aside and named");
    }
    for (size_t i = 0; i < given.count; i++) {
        const struct file *file = &given.items[i];
        require(is_like(file, at_path(&base, file->path)) ||
                    is_like(file, at_path(&second.files, file->path)),
                "what the host changed comes in");
    }
}

/* No mutation would get past the hashes, so they are made to fit. */
static struct bytes with_valid_head(struct pool *pool, struct bytes stored)
{
    struct session_head head;
    if (stored.len < SESSION_HEAD_BYTES || !session_head_parse(pool, stored.data, &head) ||
        head.metadata_at + head.metadata_bytes > (int64_t)stored.len)
        return stored;
    char *copy = memcpy(pool_alloc(pool, stored.len, 1), stored.data, stored.len);
    const struct bytes metadata = {copy + head.metadata_at, (size_t)head.metadata_bytes};
    memcpy(copy + SESSION_HEAD_HASH_AT, session_head_hash(copy, metadata).hex, SHA256_HEX_LEN);
    return (struct bytes){copy, stored.len};
}

static void resume(struct pool *pool, struct bytes stored)
{
    struct session_metadata meta;
    struct stored_parts parts;
    struct merge_base merge_base;
    struct files kept;
    struct error err;
    if (!stored_read_metadata(pool, with_valid_head(pool, stored), &meta, &parts, &err))
        return;
    meta.sha256 = pool_strdup(pool, sha256_of(stored_hashed_part(&parts)).hex);
    parts.merge_base_sha256 = pool_strdup(pool, sha256_of(parts.merge_base).hex);
    const uint8_t choices[LEN(paths)] = {FILE_DIR, FILE_LINK};
    if (!stored_read_files(pool, &parts, &meta, &kept, &err) ||
        !stored_read_merge_base(pool, &parts, &merge_base, &err))
        return;
    (void)!stored_check_contents(&parts, &kept, &err);
    const struct merge merged = merge(pool, &kept, &merge_base, tree_of(pool, choices, true));
    (void)session_difference(pool, &kept, &merged, meta.is_behind);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    resume(&pool, (struct bytes){(const char *)data, len});
    if (len >= 3 * LEN(paths))
        merge_three(&pool, data);
    return 0;
}
