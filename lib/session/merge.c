#include "session/merge.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "contract/packages.h"

static int compare_start(const void *start, const void *item)
{
    const struct bytes *wanted = start;
    return strncmp(wanted->data, *(const char *const *)item, wanted->len);
}

static bool one_starts_with(const struct strings *sorted, struct bytes start)
{
    return bsearch(&start, sorted->items, sorted->count, sizeof *sorted->items, compare_start);
}

static bool is_in_the_way(const struct strings *given, const struct file *file)
{
    AUTO_POOL struct pool pool = {0};
    const char *name = path_basename(file->path);
    /* Python takes a cached module for current if its source has the same size and second. */
    if (strcmp(name, "__pycache__") == 0 &&
        one_starts_with(given, (struct bytes){file->path, (size_t)(name - file->path)}))
        return true;
    return one_starts_with(given, (struct bytes){file->path, strlen(file->path) + 1}) ||
           (file->kind != FILE_FOLDER &&
            one_starts_with(given, bytes_of(pool_printf(&pool, "%s/", file->path))));
}

struct files session_merge_files(struct pool *pool, const struct files *kept,
                                 const struct request *request)
{
    struct files all = {0};
    struct strings given = {0};
    strings_add(pool, &given, "out/");
    for (size_t i = 0; i < request->inputs.count; i++)
        strings_add(pool, &given, request->inputs.items[i].path);
    for (size_t i = 0; i < request->files.count; i++) {
        strings_add(pool, &given, request->files.items[i].path);
        POOL_PUSH(pool, &all, request->files.items[i]);
    }
    strings_sort(&given);

    const char *dropped = NULL; /* what lies beneath it follows it at once */
    for (const struct file *file = kept->items; file < kept->items + kept->count; file++) {
        if (dropped && path_beneath(file->path, dropped))
            continue;
        if (is_in_the_way(&given, file))
            dropped = file->path;
        else
            POOL_PUSH(pool, &all, *file);
    }
    return all;
}

static const char *version_of(const struct installed *package)
{
    return package->version ? package->version : "";
}

/* Two releases of a Python package can spell its name differently. */
static bool is_same_package(const struct installed *a, const struct installed *b)
{
    AUTO_POOL struct pool pool = {0};
    if (a->ecosystem != ECOSYSTEM_PYTHON || b->ecosystem != ECOSYSTEM_PYTHON)
        return a->ecosystem == b->ecosystem && strcasecmp(a->name, b->name) == 0;
    return strcmp(python_normal_form(&pool, a->name), python_normal_form(&pool, b->name)) == 0;
}

/* npm nests packages, so a list can hold several versions of one. */
static const struct installed *closest(const struct installed_list *list,
                                       const struct installed *package)
{
    const struct installed *found = NULL;
    for (const struct installed *one = list->items; one < list->items + list->count; one++)
        if (is_same_package(one, package) &&
            (!found || strcmp(version_of(one), version_of(package)) == 0))
            found = one;
    return found;
}

bool session_merge_packages(struct pool *pool, struct installed_list *kept,
                            const struct installed_list *added, struct error *err)
{
    const size_t count_before = kept->count;
    for (const struct installed *new = added->items; new < added->items + added->count; new ++) {
        const struct installed *old =
            closest(&(struct installed_list){kept->items, count_before}, new);
        if (!old)
            POOL_PUSH(pool, kept, *new);
        else if (strcmp(version_of(old), version_of(new)) != 0)
            return fail(err, REASON_SESSION,
                        "install: the session has %s %s, and this would add %s; name that version "
                        "too, or use another session",
                        old->name, version_of(old), version_of(new));
    }
    return true;
}
