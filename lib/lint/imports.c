#include "lint/imports.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

/* Past this many looks at a module, every file counts as reached, which errs towards blocking. */
enum { STEPS_MAX = 2000000 };

static int compare_places(const void *a, const void *b)
{
    return strcmp(((const struct module *)a)->place, ((const struct module *)b)->place);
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

static int compare_tails(const void *a, const void *b, void *context)
{
    const struct module *modules = context;
    return compare_backwards(modules[*(const size_t *)a].place, modules[*(const size_t *)b].place);
}

void imports_start(struct imports *imports, struct pool *pool, const struct lint_terms *terms,
                   const struct lint_program *program)
{
    const size_t count = program->files.count + program->inputs.count;
    *imports = (struct imports){
        .language = program->language,
        .count = count,
        .modules = pool_alloc(pool, count, sizeof *imports->modules),
        .by_tail = pool_alloc(pool, count, sizeof *imports->by_tail),
        .reached = pool_alloc(pool, count, sizeof *imports->reached),
    };
    for (size_t i = 0; i < count; i++) {
        bool is_input = i >= program->files.count;
        const struct file *file =
            is_input ? &program->inputs.items[i - program->files.count] : &program->files.items[i];
        bool is_entrypoint = strcmp(file->path, program->entrypoint) == 0;
        imports->modules[i] = (struct module){
            file, path_join(pool, JAIL_WORKSPACE, file->path),
            is_entrypoint ? program->language : lint_language_of(terms, file->path, file->content),
            is_input};
        imports->by_tail[i] = i;
    }
    qsort(imports->modules, count, sizeof *imports->modules, compare_places);
    qsort_r(imports->by_tail, count, sizeof *imports->by_tail, compare_tails, imports->modules);
    imports_reach(imports,
                  imports_find(imports, path_join(pool, JAIL_WORKSPACE, program->entrypoint)));
}

const struct module *imports_take(struct imports *imports)
{
    if (imports->taken_count == imports->reached_count)
        return NULL;
    return &imports->modules[imports->reached[imports->taken_count++]];
}

/* The first position, in one order or the other, whose place is not before `key`. */
static size_t lower_bound(const struct imports *imports, const char *key, bool is_tail)
{
    size_t low = 0;
    for (size_t high = imports->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = is_tail
                        ? compare_backwards(imports->modules[imports->by_tail[middle]].place, key)
                        : strcmp(imports->modules[middle].place, key);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct module *imports_find(const struct imports *imports, const char *place)
{
    return bsearch(&(struct module){.place = place}, imports->modules, imports->count,
                   sizeof *imports->modules, compare_places);
}

static size_t first_beneath(const struct imports *imports, const char *folder)
{
    AUTO_BUF struct buf prefix = {0};
    buf_add_text(&prefix, folder);
    buf_add_char(&prefix, '/');
    return lower_bound(imports, buf_text(&prefix), false);
}

static bool is_beneath(const struct imports *imports, size_t position, const char *folder)
{
    return position < imports->count && path_beneath(imports->modules[position].place, folder);
}

bool imports_has_beneath(const struct imports *imports, const char *folder)
{
    return is_beneath(imports, first_beneath(imports, folder), folder);
}

void imports_reach(struct imports *imports, struct module *module)
{
    if (!module || module->is_reached || module->language != imports->language)
        return;
    module->is_reached = true;
    imports->reached[imports->reached_count++] = (size_t)(module - imports->modules);
}

void imports_reach_all(struct imports *imports)
{
    for (size_t i = 0; !imports->has_reached_all && i < imports->count; i++)
        imports_reach(imports, &imports->modules[i]);
    imports->has_reached_all = true;
}

static bool take_step(struct imports *imports)
{
    if (++imports->steps <= STEPS_MAX)
        return true;
    imports_reach_all(imports);
    return false;
}

void imports_reach_beneath(struct imports *imports, const char *folder)
{
    size_t position = first_beneath(imports, folder);
    while (is_beneath(imports, position, folder) && take_step(imports))
        imports_reach(imports, &imports->modules[position++]);
}

struct module *imports_next_ending(struct imports *imports, const char *tail, size_t *position)
{
    if (*position == 0)
        *position = lower_bound(imports, tail, true);
    if (*position == imports->count)
        return NULL;
    struct module *module = &imports->modules[imports->by_tail[(*position)++]];
    return ends_with(module->place, tail) && take_step(imports) ? module : NULL;
}
