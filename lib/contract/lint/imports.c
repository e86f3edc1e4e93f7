#include "contract/lint/imports.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "contract/lint/target.h"
#include "core/base/path.h"
#include "core/base/text.h"

/* In bytes compared. Past it every file counts as reached, which errs towards blocking. */
enum { BUDGET = 64 * MIB, LOOKUP_COST = 32 };

/* Takes NULL, and ignores what is not code in the entrypoint's language. */
static void reach(struct imports *imports, struct lint_module *module)
{
    if (!module || module->is_reached || module->file.language != imports->language)
        return;
    module->is_reached = true;
    imports->reached[imports->reached_count++] = module;
}

static void reach_all(struct imports *imports)
{
    for (size_t i = 0; !imports->has_reached_all && i < imports->count; i++)
        reach(imports, &imports->modules[i]);
    imports->has_reached_all = true;
}

static bool spend(struct imports *imports, const char *key)
{
    imports->spent += LOOKUP_COST + strlen(key);
    if (imports->spent > BUDGET)
        reach_all(imports);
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

/* Whether `key` comes for the first time, and there is budget left to follow it. */
static bool is_new(struct imports *imports, const char *key)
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

/* The module whose path is `place` followed by `suffix`, or NULL. */
static struct lint_module *find(struct imports *imports, const char *place, const char *suffix)
{
    AUTO_BUF struct buf path = {0};
    buf_add_text(&path, place);
    buf_add_text(&path, suffix);
    spend(imports, buf_text(&path));
    return bsearch(&(struct lint_module){.path = buf_text(&path)}, imports->modules, imports->count,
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

static bool has_beneath(struct imports *imports, const char *dir)
{
    return is_beneath(imports, first_beneath(imports, dir), dir);
}

static void reach_beneath(struct imports *imports, const char *dir)
{
    size_t position = first_beneath(imports, dir);
    while (is_beneath(imports, position, dir) && spend(imports, dir))
        reach(imports, &imports->modules[position++]);
}

/* Each module whose path ends in `tail`, in turn. Start `position` at 0. */
static struct lint_module *next_with_suffix(struct imports *imports, const char *tail,
                                            size_t *position)
{
    if (*position == 0)
        *position = lower_bound(imports, tail, true);
    if (*position == imports->count)
        return NULL;
    struct lint_module *module = imports->by_suffix[(*position)++];
    return ends_with(module->path, tail) && spend(imports, tail) ? module : NULL;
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
    reach(imports, find(imports, path_join(pool, JAIL_WORKSPACE, program->entrypoint), ""));
}

void imports_free(struct imports *imports)
{
    arena_free(&imports->arena);
}

/* How each language gets from a name to a file. Where that depends on the run, as with sys.path or
 * a shell's working directory, every file that fits is taken to be meant. */

static const char *resolved(struct pool *pool, const char *dir, const char *path)
{
    AUTO_BUF struct buf place = {0};
    buf_add_text(&place, *path == '/' ? "" : dir);
    path_add_resolved(&place, (struct known_text){bytes_of(path), true});
    return buf_keep(&place, pool).data;
}

/* Importing a.b runs a/__init__.py too. */
static void reach_dotted(struct imports *imports, const char *root, const char *name)
{
    AUTO_BUF struct buf place = {0};
    buf_add_text(&place, root);
    while (*name && has_beneath(imports, buf_text(&place))) {
        if (*name == '*') {
            reach_beneath(imports, buf_text(&place));
            return;
        }
        const size_t len = strcspn(name, ".");
        buf_printf(&place, "/%.*s", (int)len, name);
        reach(imports, find(imports, buf_text(&place), ".py"));
        reach(imports, find(imports, buf_text(&place), "/__init__.py"));
        name += len + (name[len] == '.');
    }
}

/* Any directory that is not a package may have been put on sys.path. */
static void reach_from_roots(struct imports *imports, const char *tail, const char *name)
{
    const struct lint_module *module;
    for (size_t at = 0; (module = next_with_suffix(imports, tail, &at));) {
        if (module->is_reached && !strchr(name, '.'))
            continue;
        AUTO_POOL struct pool pool = {0};
        const char *root = pool_strndup(&pool, module->path, strlen(module->path) - strlen(tail));
        if (*root && !find(imports, root, "/__init__.py"))
            reach_dotted(imports, root, name);
    }
}

static void follow_python(struct imports *imports, struct pool *pool, const char *package,
                          const char *name)
{
    if (*name == '.') {
        while (*++name == '.')
            package = path_dirname(pool, package);
        reach(imports, find(imports, package, "/__init__.py"));
        reach_dotted(imports, package, name);
        return;
    }
    const char *home = path_dirname(pool, imports->reached[0]->path);
    const char *top = pool_printf(pool, "%s/%.*s", home, (int)strcspn(name, "."), name);
    reach_dotted(imports, home, name);
    if (find(imports, top, ".py") || find(imports, top, "/__init__.py"))
        return;
    /* Each leading part of the name, since a package needs no __init__.py. */
    const char *tail = "";
    const char *part = name;
    for (size_t depth = 0; *part && depth < FILES_DEPTH_MAX; depth++) {
        const size_t len = strcspn(part, ".");
        tail = pool_printf(pool, "%s/%.*s", tail, (int)len, part);
        reach_from_roots(imports, pool_printf(pool, "%s.py", tail), name);
        reach_from_roots(imports, pool_printf(pool, "%s/__init__.py", tail), name);
        part += len + (part[len] == '.');
    }
}

/* `source` and `require` take a file for code whatever it is called. */
static void reach_named(struct imports *imports, struct lint_module *module)
{
    if (!module || module->is_reached)
        return;
    const struct bytes text = module->file.source;
    const size_t head_len = MIN(text.len, SHEBANG_MAX);
    bool is_something_else = bytes_start_with(text, bytes_of("#!")) ||
                             (head_len > 0 && memchr(text.data, '\0', head_len)) ||
                             ends_with(module->path, ".json");
    if (module->file.language == LINT_NONE && !is_something_else)
        module->file.language = imports->language;
    reach(imports, module);
}

/* Where the working directory is the workspace, as it mostly is, the name is sure to mean that. */
static void follow_shell(struct imports *imports, struct pool *pool, const char *name)
{
    const char *tail = resolved(pool, "", name);
    struct lint_module *likeliest = find(imports, *name == '/' ? "" : JAIL_WORKSPACE, tail);
    if (likeliest)
        likeliest->is_named = true;
    reach_named(imports, likeliest);
    if (*name == '/' || !*tail)
        return;
    struct lint_module *module;
    for (size_t at = 0; (module = next_with_suffix(imports, tail, &at));) {
        module->is_named |= !likeliest;
        reach_named(imports, module);
    }
}

/* A package.json may lead to any file of its package. */
static void reach_node_path(struct imports *imports, const char *place)
{
    reach_named(imports, find(imports, place, ""));
    reach(imports, find(imports, place, ".js"));
    reach(imports, find(imports, place, "/index.js"));
    if (find(imports, place, "/package.json"))
        reach_beneath(imports, place);
}

static void follow_javascript(struct imports *imports, struct pool *pool, const char *dir,
                              const char *name)
{
    name += starts_with(name, "file://") ? strlen("file://") : 0;
    if (*name == '#') {
        reach_all(imports);
    } else if (*name == '.' || *name == '/') {
        const char *path = pool_strndup(pool, name, strcspn(name, "?#"));
        reach_node_path(imports, resolved(pool, dir, path));
    } else {
        size_t len = strcspn(name, "/");
        if (*name == '@' && name[len])
            len += 1 + strcspn(name + len + 1, "/");
        for (const char *at = dir; at[1]; at = path_dirname(pool, at)) {
            const char *packages = path_join(pool, at, "node_modules");
            if (!has_beneath(imports, packages))
                continue;
            reach_node_path(imports, path_join(pool, packages, pool_strndup(pool, name, len)));
            reach_node_path(imports, resolved(pool, packages, name));
        }
        imports_follow_search_path(imports, name);
    }
}

void imports_follow_search_path(struct imports *imports, const char *name)
{
    if (imports->search_path.count == 0 || strlen(name) > FILES_PATH_MAX)
        return;
    AUTO_POOL struct pool pool = {0};
    if (!is_new(imports, pool_printf(&pool, "\n%s", name)))
        return;
    for (size_t i = 0; i < imports->search_path.count; i++) {
        const char *place = resolved(&pool, imports->search_path.items[i], name);
        if (imports->language == LINT_SHELL)
            follow_shell(imports, &pool, place);
        else
            reach_node_path(imports, place);
    }
}

void imports_follow(struct imports *imports, struct known_text name)
{
    if (imports->reached_count == imports->count || (name.is_whole && name.start.len == 0))
        return;
    if (!name.is_whole || name.start.len > FILES_PATH_MAX) {
        reach_all(imports);
        return;
    }
    AUTO_POOL struct pool pool = {0};
    const struct lint_module *asker = imports->reached[imports->taken_count - 1];
    const char *dir = path_dirname(&pool, asker->path);
    const char *text = pool_strndup(&pool, name.start.data, name.start.len);
    bool is_absolute = imports->language != LINT_JAVASCRIPT && *text != '.';
    if (!is_new(imports, is_absolute ? text : pool_printf(&pool, "%s/\n%s", dir, text)))
        return;
    if (imports->language == LINT_PYTHON)
        follow_python(imports, &pool, dir, text);
    else if (imports->language == LINT_SHELL)
        follow_shell(imports, &pool, text);
    else
        follow_javascript(imports, &pool, dir, text);
}
