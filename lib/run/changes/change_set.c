#include "run/changes/change_set.h"

#include <stdlib.h>
#include <string.h>

mode_t git_mode(mode_t mode)
{
    return S_ISREG(mode) ? S_IFREG | (mode & S_IXUSR ? 0755 : 0644) : mode & S_IFMT;
}

enum change_kind change_kind(const struct change *change)
{
    return !change->before.mode ? CHANGE_ADDED
           : change->after.mode ? CHANGE_MODIFIED
                                : CHANGE_DELETED;
}

static bool has_nul(struct bytes content)
{
    return content.len > 0 && memchr(content.data, '\0', content.len);
}

bool change_is_binary(const struct change *change)
{
    return has_nul(change->before.content) || has_nul(change->after.content);
}

void change_set_omit(struct change_set *set, enum omission cause, const char *path)
{
    struct omitted *omitted = &set->omitted[cause];
    if (omitted->count++ < OMITTED_NAMED_MAX)
        strings_add(set->pool, &omitted->paths, pool_strdup(set->pool, path));
}

bool change_set_admit(struct change_set *set, const char *path, int64_t bytes)
{
    if (set->count < CHANGE_COUNT_MAX && bytes <= set->max_bytes - set->bytes)
        return true;
    change_set_omit(set, set->count < CHANGE_COUNT_MAX ? OMIT_SIZE : OMIT_COUNT, path);
    return false;
}

/* Any order in which equal versions are neighbours. */
static int compare_versions(const struct file_version *a, const struct file_version *b)
{
    if (git_mode(a->mode) != git_mode(b->mode))
        return git_mode(a->mode) < git_mode(b->mode) ? -1 : 1;
    if (a->content.len != b->content.len)
        return a->content.len < b->content.len ? -1 : 1;
    return a->content.len > 0 ? memcmp(a->content.data, b->content.data, a->content.len) : 0;
}

void change_set_add(struct change_set *set, struct change change)
{
    if (compare_versions(&change.before, &change.after) == 0)
        return;
    set->bytes += (int64_t)(change.before.content.len + change.after.content.len);
    POOL_PUSH(set->pool, set, change);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct change *)a)->path, ((const struct change *)b)->path);
}

/* One half of a possible rename. */
struct half {
    struct change *change;
    const struct file_version *version;
};

struct halves {
    struct half *items;
    size_t count;
};

static int compare_halves(const void *a, const void *b)
{
    const struct half *first = a, *second = b;
    return compare_versions(first->version, second->version)
               ?: compare_paths(first->change, second->change);
}

static struct halves halves_of(struct pool *pool, struct change_set *set, enum change_kind kind)
{
    struct halves halves = {0};
    for (struct change *change = set->items; change < set->items + set->count; change++) {
        const struct file_version *version =
            kind == CHANGE_ADDED ? &change->after : &change->before;
        if (change_kind(change) == kind && S_ISREG(version->mode) && version->content.len > 0)
            POOL_PUSH(pool, &halves, (struct half){change, version});
    }
    if (halves.count > 0)
        qsort(halves.items, halves.count, sizeof *halves.items, compare_halves);
    return halves;
}

void change_set_finish(struct change_set *set)
{
    if (set->count == 0)
        return;
    qsort(set->items, set->count, sizeof *set->items, compare_paths);
    AUTO_POOL struct pool pool = {0};
    const struct halves deleted = halves_of(&pool, set, CHANGE_DELETED);
    const struct halves added = halves_of(&pool, set, CHANGE_ADDED);
    for (size_t i = 0, j = 0; i < deleted.count && j < added.count;) {
        const int order = compare_versions(deleted.items[i].version, added.items[j].version);
        if (order == 0) {
            deleted.items[i].change->renamed = added.items[j].change;
            added.items[j].change->renamed = deleted.items[i].change;
        }
        i += order <= 0;
        j += order >= 0;
    }
}

const struct change *change_set_find(const struct change_set *set, const char *path)
{
    return set->count > 0 ? bsearch(&(struct change){path}, set->items, set->count,
                                    sizeof *set->items, compare_paths)
                          : NULL;
}

bool change_set_is_complete(const struct change_set *set)
{
    for (size_t i = OMIT_SIZE; i < OMIT_END; i++)
        if (set->omitted[i].count > 0)
            return false;
    return true;
}
