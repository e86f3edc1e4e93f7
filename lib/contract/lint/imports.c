#include "contract/lint/imports.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

/* In bytes compared. Past it every file counts as reached, which errs towards blocking. */
enum { BUDGET = 64 * MIB, LOOKUP_COST = 32 };

static bool spend(struct imports *imports, const char *key)
{
    imports->spent += LOOKUP_COST + strlen(key);
    if (imports->spent > BUDGET)
        imports_reach_all(imports);
    return imports->spent <= BUDGET;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct lint_module *)a)->path, ((const struct lint_module *)b)->path);
}

static int compare_backwards(const char *a, const char *b)
{
    size_t a_len = strlen(a);
    size_t b_len = strlen(b);
    for (; a_len > 0 && b_len > 0; a_len--, b_len--)
        if (a[a_len - 1] != b[b_len - 1])
            return (unsigned char)a[a_len - 1] - (unsigned char)b[b_len - 1];
    return (a_len > 0) - (b_len > 0);
}

static int compare_suffixes(const void *a, const void *b)
{
    return compare_backwards((*(struct lint_module *const *)a)->path,
                             (*(struct lint_module *const *)b)->path);
}

void imports_start(struct imports *imports, struct pool *pool, const struct lint_terms *terms,
                   const struct lint_program *program)
{
    const size_t count = program->files.count + program->inputs.count;
    *imports = (struct imports){
        .language = program->language,
        .count = count,
        .search_path = program->search_path,
        .pool = pool,
        .modules = pool_alloc(pool, count, sizeof *imports->modules),
        .by_suffix = pool_alloc(pool, count, sizeof(struct lint_module *)),
        .reached = pool_alloc(pool, count, sizeof(struct lint_module *)),
    };
    symbols_init(&imports->followed, &imports->arena, 32);
    for (size_t i = 0; i < count; i++) {
        bool is_input = i >= program->files.count;
        const struct file *file =
            is_input ? &program->inputs.items[i - program->files.count] : &program->files.items[i];
        bool is_entrypoint = strcmp(file->path, program->entrypoint) == 0;
        enum lint_language language =
            is_entrypoint ? program->language : lint_language_of(terms, file->path, file->content);
        imports->modules[i] = (struct lint_module){{file->path, file->content, language},
                                                   path_join(pool, JAIL_WORKSPACE, file->path),
                                                   is_input,
                                                   .is_named = is_entrypoint};
        imports->by_suffix[i] = &imports->modules[i];
    }
    qsort(imports->modules, count, sizeof *imports->modules, compare_paths);
    qsort(imports->by_suffix, count, sizeof(struct lint_module *), compare_suffixes);
    imports_reach(imports,
                  imports_find(imports, path_join(pool, JAIL_WORKSPACE, program->entrypoint)));
}

void imports_free(struct imports *imports)
{
    arena_free(&imports->arena);
}

bool imports_is_new(struct imports *imports, const char *key)
{
    if (symbol_find(&imports->followed, bytes_of(key)) || !spend(imports, key))
        return false;
    symbol_intern(&imports->followed, bytes_of(key));
    return true;
}

const struct lint_module *imports_take(struct imports *imports)
{
    if (imports->taken_count == imports->reached_count)
        return NULL;
    return imports->reached[imports->taken_count++];
}

void imports_note_write(struct imports *imports, const char *path, bool is_whole)
{
    enum { WRITTEN_MAX = 256 };
    if (imports->language == LINT_SHELL && imports->written.count < WRITTEN_MAX &&
        strlen(path) <= FILES_PATH_MAX)
        strings_add(imports->pool, &imports->written,
                    pool_printf(imports->pool, "%s%s", path, is_whole ? "" : "*"));
}

bool imports_may_rewrite(const struct imports *imports, const struct lint_module *module)
{
    for (size_t i = 0; i < imports->written.count; i++)
        if (fnmatch(imports->written.items[i], module->path, 0) == 0)
            return true;
    return false;
}

/* The first position, in one order or the other, whose path is not before `key`. */
static size_t lower_bound(struct imports *imports, const char *key, bool is_suffix)
{
    spend(imports, key);
    size_t low = 0;
    for (size_t high = imports->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = is_suffix ? compare_backwards(imports->by_suffix[middle]->path, key)
                              : strcmp(imports->modules[middle].path, key);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct lint_module *imports_find(struct imports *imports, const char *path)
{
    spend(imports, path);
    return bsearch(&(struct lint_module){.path = path}, imports->modules, imports->count,
                   sizeof *imports->modules, compare_paths);
}

static size_t first_beneath(struct imports *imports, const char *dir)
{
    AUTO_BUF struct buf prefix = {0};
    buf_add_text(&prefix, dir);
    buf_add_char(&prefix, '/');
    return lower_bound(imports, buf_text(&prefix), false);
}

static bool is_beneath(const struct imports *imports, size_t position, const char *dir)
{
    return position < imports->count && path_beneath(imports->modules[position].path, dir);
}

bool imports_has_beneath(struct imports *imports, const char *dir)
{
    return is_beneath(imports, first_beneath(imports, dir), dir);
}

void imports_reach(struct imports *imports, struct lint_module *module)
{
    if (!module || module->is_reached || module->file.language != imports->language)
        return;
    module->is_reached = true;
    imports->reached[imports->reached_count++] = module;
}

void imports_reach_all(struct imports *imports)
{
    for (size_t i = 0; !imports->has_reached_all && i < imports->count; i++)
        imports_reach(imports, &imports->modules[i]);
    imports->has_reached_all = true;
}

void imports_reach_beneath(struct imports *imports, const char *dir)
{
    size_t position = first_beneath(imports, dir);
    while (is_beneath(imports, position, dir) && spend(imports, dir))
        imports_reach(imports, &imports->modules[position++]);
}

struct lint_module *imports_next_ending(struct imports *imports, const char *tail, size_t *position)
{
    if (*position == 0)
        *position = lower_bound(imports, tail, true);
    if (*position == imports->count)
        return NULL;
    struct lint_module *module = imports->by_suffix[(*position)++];
    return ends_with(module->path, tail) && spend(imports, tail) ? module : NULL;
}
