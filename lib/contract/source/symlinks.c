#include "contract/source/symlinks.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

enum { HOPS_MAX = 40 /* as in Linux */, EFFORT_MAX = 64 * MIB, EFFORT_OF_A_STEP = 16 };

struct files files_sorted(struct pool *pool, const struct files *first, const struct files *second)
{
    struct files all = {.count = first->count + second->count};
    all.items = pool_alloc(pool, all.count + 1, sizeof *all.items);
    for (size_t i = 0; i < all.count; i++)
        all.items[i] = i < first->count ? first->items[i] : second->items[i - first->count];
    qsort(all.items, all.count, sizeof *all.items, file_compare_paths);
    return all;
}

/* The first position whose path is not before `path`. */
static size_t lower_bound(const struct files *files, const char *path)
{
    size_t low = 0;
    for (size_t high = files->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(files->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct file *sorted_files_find(const struct files *sorted, const char *path)
{
    const size_t at = lower_bound(sorted, path);
    return at < sorted->count && strcmp(sorted->items[at].path, path) == 0 ? &sorted->items[at]
                                                                           : NULL;
}

static struct files of_kind(struct pool *pool, const struct files *files, enum file_kind kind)
{
    struct files chosen = {0};
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].kind == kind)
            POOL_PUSH(pool, &chosen, files->items[i]);
    return chosen;
}

struct symlinks symlinks_of(struct pool *pool, const struct files *files)
{
    if (of_kind(pool, files, FILE_LINK).count == 0)
        return (struct symlinks){0};
    return (struct symlinks){files_sorted(pool, files, &(struct files){0}), EFFORT_MAX};
}

/* Whether it is a directory among these files. Any other name may be a link of the inputs or of a
 * session, from which ".." leads elsewhere. */
static bool is_directory(const struct symlinks *links, const char *path)
{
    const struct files *all = &links->sorted;
    const struct file *file = sorted_files_find(all, path);
    if (file)
        return file->kind == FILE_DIR;
    AUTO_POOL struct pool pool = {0};
    const size_t at = lower_bound(all, pool_printf(&pool, "%s/", path));
    return at < all->count && path_beneath(all->items[at].path, path);
}

static void go_up(struct buf *place)
{
    const char *slash = strrchr(buf_text(place), '/');
    buf_resize(place, slash ? (size_t)(slash - place->data) : 0);
}

static bool follow(struct symlinks *links, const char *path, struct buf *place, int *hops)
{
    if (*path == '/' || (*hops)++ > HOPS_MAX)
        return false;
    for (size_t len; *path; path += len + strspn(path + len, "/")) {
        len = strcspn(path, "/");
        links->effort_left -= EFFORT_OF_A_STEP + (int64_t)(place->len + len);
        const bool is_up = len == 2 && starts_with(path, "..");
        if (links->effort_left < 0 ||
            (is_up && (place->len == 0 || !is_directory(links, place->data))))
            return false;
        if (is_up)
            go_up(place);
        if (is_up || (len == 1 && *path == '.'))
            continue;
        buf_add_text(place, place->len > 0 ? "/" : "");
        buf_add(place, path, len);
        const struct file *link = sorted_files_find(&links->sorted, buf_text(place));
        if (!link || link->kind != FILE_LINK)
            continue;
        go_up(place);
        if (!follow(links, link->content.data, place, hops))
            return false;
    }
    return true;
}

const char *symlinks_resolve(struct pool *pool, struct symlinks *links, const char *path)
{
    if (links->sorted.count == 0)
        return path;
    AUTO_BUF struct buf place = {0};
    return follow(links, path, &place, &(int){0}) ? pool_strdup(pool, buf_text(&place)) : NULL;
}

/* Of the files at `target` or beneath it, as far as they follow `first` in order. */
static void add_copies(struct pool *pool, const struct files *plain, const char *first,
                       const char *target, const char *link, struct files *out)
{
    for (size_t i = lower_bound(plain, first);
         i < plain->count && out->count < plain->count + FILES_COUNT_MAX; i++) {
        struct file copy = plain->items[i];
        const char *rest = path_beneath(copy.path, target);
        if (!rest || (*rest && first == target))
            return;
        copy.path = *rest ? path_join(pool, link, rest) : link;
        POOL_PUSH(pool, out, copy);
    }
}

struct files symlinks_as_copies(struct pool *pool, const struct files *files,
                                const struct files *others)
{
    struct files all = of_kind(pool, files, FILE_PLAIN);
    AUTO_POOL struct pool scratch = {0};
    const struct files own = of_kind(&scratch, files, FILE_LINK);
    if (own.count == 0)
        return all;
    qsort(own.items, own.count, sizeof *own.items, file_compare_paths);
    struct symlinks links = {files_sorted(&scratch, files, others), EFFORT_MAX};
    const struct files plain = of_kind(&scratch, &links.sorted, FILE_PLAIN);
    for (size_t i = 0; i < own.count; i++) {
        const char *link = own.items[i].path;
        const char *target = symlinks_resolve(&scratch, &links, link);
        if (!target || !*target)
            continue;
        add_copies(pool, &plain, target, target, link, &all);
        add_copies(pool, &plain, pool_printf(&scratch, "%s/", target), target, link, &all);
    }
    return all;
}
