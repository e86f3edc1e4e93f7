#include "run/session/difference.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/path.h"

static struct files sorted(struct pool *pool, const struct files *first, const struct files *second)
{
    struct files all = files_concat(pool, first, second);
    files_sort(&all);
    return all;
}

static int compare_with_dir(const void *dir, const void *file)
{
    const char *path = ((const struct file *)file)->path;
    const size_t len = strlen(dir);
    return strncmp(dir, path, len) ?: '/' - (unsigned char)path[len];
}

static bool has_beneath(const struct files *files, const char *dir)
{
    return files->count > 0 &&
           bsearch(dir, files->items, files->count, sizeof *files->items, compare_with_dir);
}

static bool has_same_content(const struct file *kept, const struct file *file)
{
    if (kept->content.len != file->content.len)
        return false;
    if (kept->sha256.hex[0] && file->sha256.hex[0])
        return strcmp(kept->sha256.hex, file->sha256.hex) == 0;
    return kept->content.data == file->content.data || bytes_equal(kept->content, file->content);
}

/* A directory that is there keeps its mode and its time, as it does in a merge. */
static bool is_there(const struct file *kept, const struct file *file, bool is_input,
                     bool is_behind)
{
    if (!kept || kept->kind != file->kind)
        return false;
    if (is_behind && kept->kind != FILE_DIR && kept->content.data != file->content.data)
        return false;
    return kept->kind == FILE_DIR ||
           (has_same_content(kept, file) &&
            (kept->kind == FILE_LINK || kept->stamp.mode == file_mode(file, is_input)) &&
            (!file->stamp.is_set || kept->stamp.modified_ns == file->stamp.modified_ns));
}

static struct files missing_from(struct pool *pool, const struct files *kept,
                                 const struct files *files, bool are_inputs, bool is_behind)
{
    struct files missing = {0};
    for (size_t i = 0; i < files->count; i++)
        if (!is_there(files_find(kept, files->items[i].path), &files->items[i], are_inputs,
                      is_behind))
            POOL_PUSH(pool, &missing, files->items[i]);
    return missing;
}

struct difference session_difference(struct pool *pool, const struct files *kept,
                                     const struct merge *merge, bool is_behind)
{
    AUTO_POOL struct pool scratch = {0};
    const struct files before = sorted(&scratch, kept, &(struct files){0});
    const struct files after = sorted(&scratch, &merge->files, &merge->inputs);
    struct difference out = {.files = missing_from(pool, &before, &merge->files, false, is_behind),
                             .inputs =
                                 missing_from(pool, &before, &merge->inputs, true, is_behind)};
    const char *removed = NULL;
    for (size_t i = 0; i < kept->count; i++) {
        const struct file *old = &kept->items[i];
        const struct file *now = files_find(&after, old->path);
        const bool stays =
            now ? now->kind == old->kind : old->kind == FILE_DIR && has_beneath(&after, old->path);
        if (!stays && !(removed && path_beneath(old->path, removed))) {
            removed = old->path;
            strings_add(pool, &out.removals, removed);
        }
    }
    return out;
}
