#include "backend/local/runtime.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/shebang.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "run/job/process.h"

/* A repository may bring such a file, so a name never leads out of the installed versions. */
static void add_version(struct pool *pool, struct strings *versions, const char *name)
{
    if (is_word(name, "+-._/") && !strstr(name, "..") && *name != '/' && *name != '.')
        strings_add(pool, versions, name);
}

static bool read_versions(struct pool *pool, const char *path, struct strings *versions)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUF struct buf text = {0};
    if (fd < 0 || !fd_read_all(fd, 64 * KIB, &text))
        return false;
    char *rest = pool_strdup(pool, utf8_without_bom(bytes_of(buf_text(&text))).data);
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        line += strspn(line, " \t");
        add_version(pool, versions, strsep(&line, " \t"));
    }
    return true;
}

struct strings pyenv_versions(struct pool *pool, const char *root, const char *cwd)
{
    struct strings versions = {0};
    for (char *rest = pool_strdup(pool, getenv("PYENV_VERSION") ?: ""); rest;)
        add_version(pool, &versions, strsep(&rest, ":"));
    if (versions.count)
        return versions;
    while (cwd && !read_versions(pool, path_join(pool, cwd, ".python-version"), &versions))
        cwd = cwd[1] ? path_dirname(pool, cwd) : NULL;
    if (!cwd)
        (void)read_versions(pool, path_join(pool, root, "version"), &versions);
    return versions;
}

/* The directory of an installed version; "3.12" means the latest 3.12. NULL if there is none. */
static const char *pyenv_prefix(struct pool *pool, const char *root, const char *version)
{
    const char *dir = path_join(pool, root, "versions");
    if (access(path_join(pool, dir, version), F_OK) == 0)
        return path_join(pool, dir, version);
    const char *start = pool_printf(pool, "%s.", version);
    const char *latest = NULL;
    AUTO_DIR DIR *listing = opendir(dir);
    for (const char *name; listing && (name = dir_next(listing));)
        if (starts_with(name, start) &&
            !name[strlen(start) + strspn(name + strlen(start), ".0123456789")] &&
            (!latest || strverscmp(name, latest) > 0))
            latest = pool_strdup(pool, name);
    return latest ? path_join(pool, dir, latest) : NULL;
}

bool path_is_executable(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

static struct strings active_dirs(struct pool *pool)
{
    static const struct pair environments[] = {
        {"VIRTUAL_ENV", "bin"}, {"CONDA_PREFIX", "bin"}, {"NVM_BIN", ""}};
    struct strings dirs = {0};
    for (size_t i = 0; i < LEN(environments); i++) {
        const char *prefix = path_from_env(environments[i].name);
        if (prefix)
            strings_add(pool, &dirs, path_join(pool, prefix, environments[i].value));
    }
    return dirs;
}

static void add_dirs(struct pool *pool, struct strings *dirs, const char *path)
{
    for (char *rest = pool_strdup(pool, path), *dir; (dir = strsep(&rest, ":"));)
        if (*dir == '/')
            strings_add_once(pool, dirs, dir);
}

/* The runner's PATH, after the active environments that it lacks, and before the system's. */
static struct strings search_dirs(struct pool *pool, const struct strings *active)
{
    struct strings on_path = {0};
    struct strings dirs = {0};
    add_dirs(pool, &on_path, getenv("PATH") ?: "");
    add_dirs(pool, &on_path, SYSTEM_PATH);
    for (size_t i = 0; i < active->count; i++)
        if (!strings_have(&on_path, active->items[i]))
            strings_add(pool, &dirs, active->items[i]);
    strings_add_all(pool, &dirs, &on_path);
    return dirs;
}

struct strings runtime_search_dirs(struct pool *pool)
{
    const struct strings active = active_dirs(pool);
    return search_dirs(pool, &active);
}

static bool is_system_dir(struct pool *pool, const char *dir)
{
    return !strchr(dir, ':') && strstr(":" SYSTEM_PATH ":", pool_printf(pool, ":%s:", dir));
}

static bool is_beside(struct pool *pool, const char *program, const char *name)
{
    return access(pool_printf(pool, "%s/../%s", path_dirname(pool, program), name), F_OK) == 0;
}

/* Not so a link to a program that goes by the name it was called by, as those of snap and mise. */
static bool is_same_program(struct pool *pool, const char *path, const char *real)
{
    const char *name = path_basename(path);
    const enum lint_language language = interpreter_language(name);
    return language != LINT_NONE
               ? language == interpreter_language(real)
               : starts_with(path_basename(real),
                             pool_strndup(pool, name, strcspn(name, "0123456789")));
}

/* Untrusted code may have written an environment, and linked its python to a private script. */
static bool leads_to_interpreter(struct pool *pool, const struct view *view, const char *path)
{
    const char *real = path_resolve(pool, path);
    return real && (view_shows(view, real) || is_same_program(pool, path, real));
}

static bool is_installed(struct pool *pool, const char *real)
{
    const char *dir = path_dirname(pool, real);
    if (is_system_dir(pool, dir))
        return true;
    if (is_beside(pool, real, path_join(pool, "lib", path_basename(real))))
        return !prefix_is_personal(pool, path_dirname(pool, dir));
    return interpreter_language(real) != LINT_PYTHON && is_beside(pool, real, "lib/node_modules");
}

/* Under root, the program's user owns nothing. */
static bool is_closed_to_program(struct pool *pool, const char *path)
{
    const char *const needed[] = {path, path_dirname(pool, path)};
    struct stat info;
    for (size_t i = 0; geteuid() == 0 && i < LEN(needed); i++)
        if (stat(needed[i], &info) == 0 && !(info.st_mode & S_IXOTH))
            return true;
    return false;
}

/* The name under which a program on PATH runs in a sandbox. Being on PATH does not make a directory
 * an installation, fit to be shown. NULL for a wrapper, and for what needs a whole package store.
 */
static const char *self_contained(struct pool *pool, const char *path)
{
    const char *real = path_resolve(pool, path);
    if (!real || starts_with(real, "/nix/store/") || strstr(real, "/Cellar/"))
        return NULL;
    if (is_beside(pool, path, "pyvenv.cfg") || is_beside(pool, path, "conda-meta"))
        return path;
    if (!is_same_program(pool, path, real) || !is_installed(pool, real))
        return NULL;
    const char *usual = path_join(pool, path_dirname(pool, real), path_basename(path));
    return is_same_text(path_resolve(pool, usual), real) ? usual : real;
}

struct search {
    struct pool *pool;
    const struct view *view;
    const char *name;
    const char *passed_over; /* why what the user's shell would run is not used */
};

static void pass_over(struct search *search, const char *why)
{
    search->passed_over = search->passed_over ?: why;
}

/* The file that selects it may be a link to a secret, so only a number is repeated. */
static const char *describe_version(const char *version)
{
    const size_t len = strspn(version, ".0123456789");
    return !version[len] && len <= strlen("3.10.10") ? version : "a version";
}

/* NULL where the shim itself would go on along PATH. */
static const char *behind_pyenv(struct search *search, const char *root)
{
    struct pool *pool = search->pool;
    const struct strings versions = pyenv_versions(pool, root, path_resolve(pool, "."));
    for (size_t i = 0; i < versions.count && strcmp(versions.items[i], "system") != 0; i++) {
        const char *prefix = pyenv_prefix(pool, root, versions.items[i]);
        const char *path = prefix ? pool_printf(pool, "%s/bin/%s", prefix, search->name) : NULL;
        if (path && path_is_executable(path))
            return path;
        if (!prefix)
            pass_over(search, pool_printf(pool, "pyenv selects %s, which is not installed",
                                          describe_version(versions.items[i])));
    }
    return NULL;
}

static bool is_pyenv_shim(struct pool *pool, const char *path)
{
    return is_beside(pool, path, "shims/python") && is_beside(pool, path, "versions");
}

const char *shim_resolve(struct pool *pool, const char *path)
{
    return is_pyenv_shim(pool, path)
               ? behind_pyenv(&(struct search){pool, .name = path_basename(path)},
                              path_dirname(pool, path_dirname(pool, path)))
               : path;
}

/* What stands for the executable `path` in a sandbox. NULL if the search must go on. */
static const char *consider(struct search *search, const char *path, bool is_active)
{
    struct pool *pool = search->pool;
    const bool is_shim = is_pyenv_shim(pool, path);
    const char *usable = is_active ? path
                         : is_shim
                             ? behind_pyenv(search, path_dirname(pool, path_dirname(pool, path)))
                             : self_contained(pool, path);
    if (!usable && is_shim)
        return NULL;
    const char *fault = NULL;
    if (!usable || !leads_to_interpreter(pool, search->view, usable))
        fault = "is a wrapper, or needs more of the host than its own installation";
    else if (!is_active && is_closed_to_program(pool, usable))
        fault = "is closed to other users, and under root the program is one";
    if (fault)
        pass_over(search, pool_printf(pool, "%s %s", usable ?: path, fault));
    return fault ? NULL : usable;
}

static const char *search(struct pool *pool, const struct view *view, const char *name,
                          struct located_runtime *out)
{
    const struct strings active = active_dirs(pool);
    const struct strings dirs = search_dirs(pool, &active);
    struct search search = {pool, view, name};
    const char *path = NULL;
    for (size_t i = 0; !path && i < dirs.count; i++) {
        const char *dir = dirs.items[i];
        const char *found = path_join(pool, dir, name);
        if (!path_is_executable(found))
            continue;
        path =
            is_system_dir(pool, dir) ? found : consider(&search, found, strings_have(&active, dir));
    }
    if (search.passed_over)
        strings_add(
            pool, &out->warnings,
            pool_printf(pool,
                        "%s in the sandbox is %s, not the one on PATH: %s; put an "
                        "installation's bin first on PATH, or name it in the policy's runtimes",
                        name, path ?: "missing", search.passed_over));
    return path;
}

void search_path_put_first(struct pool *pool, const char *dir, const char **path)
{
    if (strchr(dir, ':') || is_system_dir(pool, dir))
        return;
    struct strings others = {0};
    add_dirs(pool, &others, *path);
    *path = dir;
    for (size_t i = 0; i < others.count; i++)
        if (strcmp(others.items[i], dir) != 0)
            *path = pool_printf(pool, "%s:%s", *path, others.items[i]);
}

bool environment_expose_python(struct pool *pool, struct view *view, const char *bin,
                               struct error *err)
{
    const char *python = path_join(pool, bin, "python");
    if (!path_is_executable(python) || !leads_to_interpreter(pool, view, python))
        return true;
    return view_expose_installation(pool, view, bin, err) &&
           view_expose_base(pool, view, path_dirname(pool, path_resolve(pool, python) ?: python),
                            err) &&
           view_expose(pool, view, python, err);
}

/* Untrusted code may have replaced an environment in a project with a link to another project. */
static bool is_environment(struct pool *pool, const char *bin)
{
    const char *real = path_resolve(pool, bin), *program = path_join(pool, bin, "program");
    return real && (strcmp(real, bin) == 0 || is_beside(pool, program, "pyvenv.cfg") ||
                    is_beside(pool, program, "conda-meta") ||
                    path_is_executable(path_join(pool, bin, "python")) ||
                    path_is_executable(path_join(pool, bin, "node")));
}

/* A script or a command may call any program of the active environments. */
static bool expose_active(struct pool *pool, struct view *view, const char **path,
                          struct error *err)
{
    const struct strings dirs = active_dirs(pool);
    for (size_t i = dirs.count; i-- > 0;) {
        if (!is_environment(pool, dirs.items[i]))
            continue;
        if (!view_expose_installation(pool, view, dirs.items[i], err) ||
            !environment_expose_python(pool, view, dirs.items[i], err))
            return false;
        search_path_put_first(pool, dirs.items[i], path);
    }
    return true;
}

/* And it may call the interpreters that the user's shell would. */
static bool expose_usual(struct pool *pool, struct view *view, struct located_runtime *out,
                         struct error *err)
{
    static const char *const names[] = {"node", "python3"};
    for (size_t i = 0; i < LEN(names); i++) {
        const char *program = search(pool, view, names[i], out);
        const char *dir = program ? path_dirname(pool, program) : NULL;
        if (!dir || is_system_dir(pool, dir))
            continue;
        if (!view_expose_program(pool, view, program, err))
            return false;
        search_path_put_first(pool, dir, &out->path);
    }
    return true;
}

bool runtime_locate(struct pool *pool, const struct runtime *runtime, struct view *view,
                    struct located_runtime *out, struct error *err)
{
    *out = (struct located_runtime){.path = SYSTEM_PATH};
    for (size_t i = 0; i < runtime->paths.count; i++)
        if (!view_expose(pool, view, runtime->paths.items[i], err))
            return false;

    const char *name = runtime->command.count ? runtime->command.items[0] : NULL;
    if ((!name || strcmp(runtime->language, "shell") == 0) &&
        (!expose_active(pool, view, &out->path, err) || !expose_usual(pool, view, out, err)))
        return false;
    if (!name)
        return true;

    out->interpreter = *name != '/'               ? search(pool, view, name, out)
                       : path_is_executable(name) ? name
                                                  : NULL;
    if (!out->interpreter)
        return fail(err, REASON_RUNTIME_MISSING,
                    "cannot find %s%s" FIX_MARK
                    "install it, or set runtimes.%s.command in the policy",
                    name, *name == '/' ? "" : " in " SYSTEM_PATH " or an installation on PATH",
                    runtime->language);
    search_path_put_first(pool, path_dirname(pool, out->interpreter), &out->path);
    return view_expose_program(pool, view, out->interpreter, err);
}
