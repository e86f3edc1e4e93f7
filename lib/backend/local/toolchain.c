#include "backend/local/toolchain.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/shebang.h"
#include "core/base/text.h"
#include "core/os/fd.h"

struct toolchain {
    struct pool *pool;
    const struct authority *authority;
    struct view *view;
    struct located_runtime *runtime;
    struct strings search_dirs;
    struct error *err;
};

static bool is_mounted(const struct toolchain *toolchain, const char *path)
{
    for (size_t i = 0; path && i < toolchain->authority->grants.count; i++) {
        const struct capability *grant = &toolchain->authority->grants.items[i];
        if (grant->is_operators && grant->data.path && path_beneath(path, grant->data.path))
            return true;
    }
    return false;
}

/* Whether a link on the way to `path` is mounted. */
static bool passes_mounted_link(const struct toolchain *toolchain, const char *path)
{
    struct view way = {0};
    if (!view_expose(toolchain->pool, &way, path, &(struct error){0}))
        return true;
    for (size_t i = 0; i < way.count; i++) {
        const char *link = way.items[i].path;
        const bool may_be_moved = starts_with(link, "/tmp/"); /* a view has /var/tmp there */
        if (way.items[i].kind == VIEW_LINK &&
            (is_mounted(toolchain, link) ||
             (may_be_moved && is_mounted(toolchain, pool_printf(toolchain->pool, "/var%s", link)))))
            return true;
    }
    return false;
}

static const char *find(const struct toolchain *toolchain, const char *name)
{
    if (strchr(name, '/'))
        return *name == '/' && path_is_executable(name) ? name : NULL;
    for (size_t i = 0; i < toolchain->search_dirs.count; i++) {
        const char *path = path_join(toolchain->pool, toolchain->search_dirs.items[i], name);
        const char *found = path_is_executable(path) ? shim_resolve(toolchain->pool, path) : NULL;
        if (found)
            return found;
    }
    return NULL;
}

static bool expose_if_there(struct toolchain *toolchain, const char *dir, const char *name)
{
    const char *path = path_join(toolchain->pool, dir, name);
    return access(path, F_OK) != 0 ||
           view_expose(toolchain->pool, toolchain->view, path, toolchain->err);
}

/* cargo's own home stays out, since its credentials lie there. */
static bool expose_rustup(struct toolchain *toolchain)
{
    struct pool *pool = toolchain->pool;
    const char *home = path_from_env("RUSTUP_HOME");
    if (!home && path_from_env("HOME"))
        home = path_join(pool, path_from_env("HOME"), ".rustup");
    if (!home)
        return true;
    pairs_set(pool, &toolchain->runtime->env, "RUSTUP_HOME", home);
    if (getenv("RUSTUP_TOOLCHAIN"))
        pairs_set(pool, &toolchain->runtime->env, "RUSTUP_TOOLCHAIN", getenv("RUSTUP_TOOLCHAIN"));
    /* rustup would make these, and fail. */
    static const char *const work_dirs[] = {"update-hashes", "downloads", "tmp"};
    const char *real = path_resolve(pool, home);
    for (size_t i = 0; real && i < LEN(work_dirs); i++) {
        const char *dir = path_join(pool, real, work_dirs[i]);
        if (!view_shows(toolchain->view, dir))
            view_add(pool, toolchain->view, VIEW_DIR, dir, NULL);
    }
    return expose_if_there(toolchain, home, "toolchains") &&
           expose_if_there(toolchain, home, "settings.toml");
}

/* What `pip install --user` put beside its script. Any other .local may be a stranger's, with
 * links.
 */
static bool expose_user_site(struct toolchain *toolchain, const char *prefix)
{
    const char *home = path_from_env("HOME");
    if (!home ||
        !is_same_text(path_resolve(toolchain->pool, prefix),
                      path_resolve(toolchain->pool, path_join(toolchain->pool, home, ".local"))))
        return true;
    const char *lib = path_join(toolchain->pool, prefix, "lib");
    pairs_set(toolchain->pool, &toolchain->runtime->env, "PYTHONUSERBASE", prefix);
    AUTO_DIR DIR *listing = opendir(lib);
    for (const char *name; listing && (name = dir_next(listing));)
        if (interpreter_language(name) == LINT_PYTHON && !expose_if_there(toolchain, lib, name))
            return false;
    return true;
}

/* Go and a JDK need more of their directory than bin and lib. */
static bool is_whole_sdk(struct pool *pool, const char *prefix)
{
    static const struct pair marks[] = {{"VERSION", "pkg/tool"}, {"release", "lib/modules"}};
    for (size_t i = 0; i < LEN(marks); i++)
        if (access(path_join(pool, prefix, marks[i].name), F_OK) == 0 &&
            access(path_join(pool, prefix, marks[i].value), F_OK) == 0)
            return !prefix_is_personal(pool, prefix);
    return false;
}

static bool expose_surroundings(struct toolchain *toolchain, const char *real)
{
    struct pool *pool = toolchain->pool;
    const char *prefix = path_dirname(pool, path_dirname(pool, real));
    const char *modules = strstr(real, "/node_modules/");
    if (modules)
        return expose_if_there(toolchain, pool_strndup(pool, real, (size_t)(modules + 1 - real)),
                               "node_modules");
    return !is_whole_sdk(pool, prefix) ||
           view_expose(pool, toolchain->view, prefix, toolchain->err);
}

static bool is_rustup(struct pool *pool, const char *path)
{
    struct stat program;
    struct stat rustup;
    return stat(path, &program) == 0 &&
           stat(path_join(pool, path_dirname(pool, path), "rustup"), &rustup) == 0 &&
           stat_is_same_file(&program, &rustup);
}

/* Untrusted code may have written what is mounted, so a link there shows nothing new. */
static bool expose(struct toolchain *toolchain, const char *path)
{
    struct pool *pool = toolchain->pool;
    const char *dir = path_dirname(pool, path);
    const char *real = path_resolve(pool, path);
    if (!real || is_mounted(toolchain, dir) || is_mounted(toolchain, path_resolve(pool, dir)))
        return true;
    if (passes_mounted_link(toolchain, path))
        return !(is_mounted(toolchain, real) || view_shows(toolchain->view, real)) ||
               view_expose(pool, toolchain->view, path, toolchain->err);
    if (is_rustup(pool, path) && !expose_rustup(toolchain))
        return false;
    if (view_shows(toolchain->view, path) && view_shows(toolchain->view, real))
        return true;
    return expose_surroundings(toolchain, real) &&
           view_expose_program(pool, toolchain->view, path, toolchain->err);
}

/* `*found` stays NULL if there is none. A directory that is shown by then goes first on PATH. */
static bool expose_named(struct toolchain *toolchain, const char *name, const char **found)
{
    const char *path = *found = find(toolchain, name);
    if (path && !strchr(name, '/'))
        search_path_put_first(toolchain->pool, path_dirname(toolchain->pool, path),
                              &toolchain->runtime->path);
    return !path || expose(toolchain, path);
}

static bool expose_interpreter(struct toolchain *toolchain, const char *script)
{
    struct pool *pool = toolchain->pool;
    const char *dir = path_dirname(pool, script);
    char start[SHEBANG_MAX + 1];
    if (is_mounted(toolchain, path_resolve(pool, script)) ||
        passes_mounted_link(toolchain, script) ||
        !file_read_text(AT_FDCWD, script, start, sizeof start))
        return true;
    const struct strings words = shebang_read(pool, bytes_of(start)).command;
    if (words.count == 0)
        return true;
    const char *prefix = path_dirname(pool, dir);
    if (interpreter_language(words.items[0]) == LINT_PYTHON &&
        is_same_text(path_basename(prefix), ".local") && !expose_user_site(toolchain, prefix))
        return false;
    return expose_named(toolchain, words.items[0], &(const char *){NULL});
}

/* A project's virtualenv works although it is not active, and so does what of PATH is mounted. */
static bool use_mounted(struct toolchain *toolchain)
{
    static const char *const virtualenvs[] = {".venv/bin", "venv/bin"};
    struct pool *pool = toolchain->pool;
    const struct strings *dirs = &toolchain->search_dirs;
    for (size_t i = dirs->count; i-- > 0;)
        if (is_mounted(toolchain, dirs->items[i]))
            search_path_put_first(pool, dirs->items[i], &toolchain->runtime->path);
    for (size_t i = 0; i < toolchain->authority->grants.count; i++) {
        const struct data_mount *mount = &toolchain->authority->grants.items[i].data;
        for (size_t at = 0; mount->is_workdir && at < LEN(virtualenvs); at++) {
            const char *bin = path_join(pool, mount->path, virtualenvs[at]);
            if (is_mounted(toolchain, path_resolve(pool, bin)) &&
                !environment_expose_python(pool, toolchain->view, bin, toolchain->err))
                return false;
        }
    }
    return true;
}

bool toolchain_expose(struct pool *pool, const char *command, const struct authority *authority,
                      struct view *view, struct located_runtime *runtime, struct error *err)
{
    /* A build calls these, as it does Python and Node, which runtime_locate has shown. */
    static const char *const usual[] = {"java", "go", "cargo"};
    struct toolchain toolchain = {pool, authority, view, runtime, runtime_search_dirs(pool), err};
    const char *found;
    for (size_t i = 0; i < LEN(usual); i++)
        if (!expose_named(&toolchain, usual[i], &found))
            return false;
    return use_mounted(&toolchain) && expose_named(&toolchain, command, &found) &&
           (!found || expose_interpreter(&toolchain, found));
}
