/* How each language gets from a name to a file. Where that depends on the run, as with sys.path or
 * a shell's working directory, every file that fits is taken to be meant. */
#include <string.h>

#include "contract/lint/imports.h"
#include "contract/lint/target.h"
#include "core/base/path.h"
#include "core/base/text.h"

struct lookup {
    struct imports *imports;
    struct pool *pool;
    const char *dir; /* of the file that asks */
};

static const char *resolved(struct pool *pool, const char *dir, const char *path)
{
    AUTO_BUF struct buf place = {0};
    buf_add_text(&place, *path == '/' ? "" : dir);
    path_add_resolved(&place, (struct known_text){bytes_of(path), true});
    return buf_keep(&place, pool).data;
}

static struct lint_module *find(const struct lookup *lookup, const char *place, const char *suffix)
{
    return imports_find(lookup->imports, pool_printf(lookup->pool, "%s%s", place, suffix));
}

/* Importing a.b runs a/__init__.py too. */
static void reach_dotted(const struct lookup *lookup, const char *root, const char *name)
{
    for (const char *place = root; *name && imports_has_beneath(lookup->imports, place);) {
        if (*name == '*') {
            imports_reach_beneath(lookup->imports, place);
            return;
        }
        const size_t len = strcspn(name, ".");
        place = pool_printf(lookup->pool, "%s/%.*s", place, (int)len, name);
        imports_reach(lookup->imports, find(lookup, place, ".py"));
        imports_reach(lookup->imports, find(lookup, place, "/__init__.py"));
        name += len + (name[len] == '.');
    }
}

/* Any directory that is not a package may have been put on sys.path. */
static void reach_from_roots(const struct lookup *lookup, const char *tail, const char *name)
{
    const struct lint_module *module;
    for (size_t at = 0; (module = imports_next_ending(lookup->imports, tail, &at));) {
        if (module->is_reached && !strchr(name, '.'))
            continue;
        AUTO_POOL struct pool pool = {0};
        const struct lookup inner = {lookup->imports, &pool};
        const char *root = pool_strndup(&pool, module->path, strlen(module->path) - strlen(tail));
        if (*root && !find(&inner, root, "/__init__.py"))
            reach_dotted(&inner, root, name);
    }
}

static void follow_python(const struct lookup *lookup, const char *name)
{
    struct imports *imports = lookup->imports;
    struct pool *pool = lookup->pool;
    if (*name == '.') {
        const char *package = lookup->dir;
        while (*++name == '.')
            package = path_dirname(pool, package);
        imports_reach(imports, find(lookup, package, "/__init__.py"));
        reach_dotted(lookup, package, name);
        return;
    }
    const char *home = path_dirname(pool, imports->reached[0]->path);
    const char *top = pool_printf(pool, "%s/%.*s", home, (int)strcspn(name, "."), name);
    reach_dotted(lookup, home, name);
    if (find(lookup, top, ".py") || find(lookup, top, "/__init__.py"))
        return;
    /* Each leading part of the name, since a package needs no __init__.py. */
    const char *tail = "";
    const char *part = name;
    for (size_t depth = 0; *part && depth < FILES_DEPTH_MAX; depth++) {
        const size_t len = strcspn(part, ".");
        tail = pool_printf(pool, "%s/%.*s", tail, (int)len, part);
        reach_from_roots(lookup, pool_printf(pool, "%s.py", tail), name);
        reach_from_roots(lookup, pool_printf(pool, "%s/__init__.py", tail), name);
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
    imports_reach(imports, module);
}

/* Where the working directory is the workspace, as it mostly is, the name is sure to mean that. */
static void follow_shell(const struct lookup *lookup, const char *name)
{
    const char *tail = resolved(lookup->pool, "", name);
    struct lint_module *likeliest = find(lookup, *name == '/' ? "" : JAIL_WORKSPACE, tail);
    if (likeliest)
        likeliest->is_named = true;
    reach_named(lookup->imports, likeliest);
    if (*name == '/' || !*tail)
        return;
    struct lint_module *module;
    for (size_t at = 0; (module = imports_next_ending(lookup->imports, tail, &at));) {
        module->is_named |= !likeliest;
        reach_named(lookup->imports, module);
    }
}

/* A package.json may lead to any file of its package. */
static void reach_node_path(const struct lookup *lookup, const char *place)
{
    reach_named(lookup->imports, imports_find(lookup->imports, place));
    imports_reach(lookup->imports, find(lookup, place, ".js"));
    imports_reach(lookup->imports, find(lookup, place, "/index.js"));
    if (find(lookup, place, "/package.json"))
        imports_reach_beneath(lookup->imports, place);
}

static void follow_javascript(const struct lookup *lookup, const char *name)
{
    struct pool *pool = lookup->pool;
    name += starts_with(name, "file://") ? strlen("file://") : 0;
    if (*name == '#') {
        imports_reach_all(lookup->imports);
    } else if (*name == '.' || *name == '/') {
        const char *path = pool_strndup(pool, name, strcspn(name, "?#"));
        reach_node_path(lookup, resolved(pool, lookup->dir, path));
    } else {
        size_t len = strcspn(name, "/");
        if (*name == '@' && name[len])
            len += 1 + strcspn(name + len + 1, "/");
        for (const char *at = lookup->dir; at[1]; at = path_dirname(pool, at)) {
            const char *packages = path_join(pool, at, "node_modules");
            if (!imports_has_beneath(lookup->imports, packages))
                continue;
            reach_node_path(lookup, path_join(pool, packages, pool_strndup(pool, name, len)));
            reach_node_path(lookup, resolved(pool, packages, name));
        }
        imports_follow_search_path(lookup->imports, name);
    }
}

void imports_follow_search_path(struct imports *imports, const char *name)
{
    if (imports->search_path.count == 0 || strlen(name) > FILES_PATH_MAX)
        return;
    AUTO_POOL struct pool pool = {0};
    const struct lookup lookup = {imports, &pool};
    if (!imports_is_new(imports, pool_printf(&pool, "\n%s", name)))
        return;
    for (size_t i = 0; i < imports->search_path.count; i++)
        (imports->language == LINT_SHELL ? follow_shell : reach_node_path)(
            &lookup, resolved(&pool, imports->search_path.items[i], name));
}

void imports_follow(struct imports *imports, struct known_text name)
{
    static void (*const followers[LINT_LANGUAGE_COUNT])(const struct lookup *, const char *) = {
        [LINT_PYTHON] = follow_python,
        [LINT_SHELL] = follow_shell,
        [LINT_JAVASCRIPT] = follow_javascript,
    };
    if (imports->reached_count == imports->count || (name.is_whole && name.start.len == 0))
        return;
    if (!name.is_whole || name.start.len > FILES_PATH_MAX) {
        imports_reach_all(imports);
        return;
    }
    AUTO_POOL struct pool pool = {0};
    const struct lint_module *asker = imports->reached[imports->taken_count - 1];
    const struct lookup lookup = {imports, &pool, path_dirname(&pool, asker->path)};
    const char *text = pool_strndup(&pool, name.start.data, name.start.len);
    bool is_absolute = imports->language != LINT_JAVASCRIPT && *text != '.';
    if (imports_is_new(imports,
                       is_absolute ? text : pool_printf(&pool, "%s/\n%s", lookup.dir, text)))
        followers[imports->language](&lookup, text);
}
