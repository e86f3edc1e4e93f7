#include "backend/local/workdir/tracked.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "contract/source/git_lookup.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/crypto/sha256.h"

/* One repository, with the suspects that lie in it and in no submodule of it. */
struct group {
    struct git_repo repo;
    struct {
        size_t *items; /* their positions */
        size_t count;
    } suspects;
    struct git_lookups lookups; /* in the same order */
};

struct groups {
    struct group *items;
    size_t count;
};

static struct group *group_for(struct pool *pool, struct groups *groups, struct git_repo repo)
{
    for (size_t i = 0; i < groups->count; i++)
        if (strcmp(groups->items[i].repo.top, repo.top) == 0)
            return &groups->items[i];
    POOL_PUSH(pool, groups, (struct group){repo});
    return &groups->items[groups->count - 1];
}

static struct groups group_by_repository(struct git_reader *reader, const char *top,
                                         struct suspects *suspects)
{
    struct pool *pool = reader->pool;
    struct groups groups = {0};
    struct git_repo repo = {0};
    const char *last_dir = NULL;
    for (size_t i = 0; i < suspects->count; i++) {
        const struct suspect *suspect = &suspects->items[i];
        const char *path = path_join(pool, top, suspect->path);
        const char *dir = path_dirname(pool, path);
        if (!is_same_text(dir, last_dir) && !git_repo_around(reader, dir, &repo))
            repo.top = NULL;
        last_dir = dir;
        if (!repo.top)
            continue;
        struct group *group = group_for(pool, &groups, repo);
        POOL_PUSH(pool, &group->suspects, i);
        POOL_PUSH(
            pool, &group->lookups,
            (struct git_lookup){path_beneath(path, repo.top), suspect->is_certain ? NULL : path});
    }
    return groups;
}

static bool is_hidden(const struct suspects *suspects, const char *path)
{
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->items[i].is_certain && path_beneath(path, suspects->items[i].path))
            return true;
    return false;
}

struct tracker {
    struct git_reader reader;
    const struct workdir *workdir;
    const struct suspects *suspects;
    struct mask_outcome *out;
};

/* The program may not see that index at all. */
static void replace_index(struct tracker *tracker, const char *index, struct buf *marked)
{
    struct pool *pool = tracker->reader.pool;
    const char *real = path_resolve(pool, index);
    for (size_t i = 0; real && i < tracker->workdir->overlays.count; i++) {
        const char *path = path_beneath(real, tracker->workdir->overlays.items[i].path);
        if (!path)
            continue;
        if (i > 0 || !is_hidden(tracker->suspects, path))
            POOL_PUSH(pool, &tracker->out->mask,
                      (struct mask_entry){MASK_REPLACE, i, path, buf_keep(marked, pool)});
        return;
    }
}

static struct sha256 hash_lookups(const struct search_cache *cache,
                                  const struct git_lookups *lookups, bool *is_settled)
{
    AUTO_BUF struct buf all = {0};
    for (const struct git_lookup *one = lookups->items; one < lookups->items + lookups->count;
         one++) {
        struct stat file = {0};
        if (one->file)
            (void)lstat(one->file, &file);
        *is_settled &= search_cache_is_settled(cache, &file);
        buf_printf(&all, "%ju %jd %ld %s%c", (uintmax_t)file.st_ino, (intmax_t)file.st_ctim.tv_sec,
                   file.st_ctim.tv_nsec, one->path, '\0');
    }
    return sha256_of(buf_bytes(&all));
}

/* A large index takes longer to read than the sandbox to start. So where it needs no copy, the
 * cache has the answer: the question's hash, and a byte for each path. */
static bool look_up(struct tracker *tracker, struct group *group)
{
    struct git_reader *reader = &tracker->reader;
    struct git_lookups *lookups = &group->lookups;
    const char *index = path_join(reader->pool, group->repo.own_dir, "index");
    bool is_settled = true;
    const struct sha256 question = hash_lookups(tracker->out->cache, lookups, &is_settled);
    struct stat status;
    if (stat(index, &status) != 0)
        return true;
    const struct bytes known =
        search_cache_find(tracker->out->cache, index, &status, bytes_of(question.hex));
    if (known.len == SHA256_HEX_LEN + lookups->count) {
        for (size_t i = 0; i < lookups->count; i++)
            lookups->items[i].is_tracked = known.data[SHA256_HEX_LEN + i];
        return true;
    }
    struct git_config config = {0};
    AUTO_BUF struct buf marked = {0};
    if (!git_config_read(reader, path_join(reader->pool, group->repo.common_dir, "config"),
                         &config) ||
        !git_index_look_up(reader, index, config.uses_sha256, lookups, &marked))
        return false;
    if (marked.len > 0) {
        replace_index(tracker, index, &marked);
        return true;
    }
    AUTO_BUF struct buf answer = {0};
    buf_add_text(&answer, question.hex);
    for (size_t i = 0; i < lookups->count; i++)
        buf_add_char(&answer, (char)lookups->items[i].is_tracked);
    if (is_settled)
        search_cache_add(tracker->out->cache, index, &status, buf_bytes(&answer));
    return true;
}

void tracked_look_up(struct pool *pool, const struct workdir *workdir, struct suspects *suspects,
                     struct mask_outcome *out)
{
    struct error err;
    struct tracker tracker = {{pool, &err}, workdir, suspects, out};
    const struct groups groups =
        group_by_repository(&tracker.reader, workdir->overlays.items[0].path, suspects);
    for (struct group *group = groups.items; group < groups.items + groups.count; group++) {
        if (!look_up(&tracker, group)) {
            strings_add(
                pool, &out->warnings,
                pool_printf(pool, "git may take hidden files for deleted: %s", err.message));
            continue;
        }
        for (size_t i = 0; i < group->lookups.count; i++) {
            const struct git_lookup *lookup = &group->lookups.items[i];
            struct suspect *suspect = &suspects->items[group->suspects.items[i]];
            suspect->is_tracked = lookup->is_tracked;
            suspect->is_shown = lookup->is_tracked && !lookup->is_marked;
        }
    }
}
