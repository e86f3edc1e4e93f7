#include "local/runtime.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "exec/process.h"
#include "local/cure.h"

static bool is_executable(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

/* The runner's PATH is not used: it names wrappers and folders that a sandbox must not see. */
static struct strings active_folders(struct pool *pool)
{
    static const struct pair environments[] = {
        {"VIRTUAL_ENV", "bin"}, {"CONDA_PREFIX", "bin"}, {"NVM_BIN", ""}};
    struct strings folders = {0};
    for (size_t i = 0; i < LEN(environments); i++) {
        const char *prefix = path_from_env(environments[i].name);
        if (prefix)
            strings_add(pool, &folders, path_join(pool, prefix, environments[i].value));
    }
    return folders;
}

static const char *search(struct pool *pool, const char *name)
{
    struct strings folders = active_folders(pool);
    for (char *rest = pool_strdup(pool, SYSTEM_PATH); rest;)
        strings_add(pool, &folders, strsep(&rest, ":"));
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = path_join(pool, folders.items[i], name);
        if (is_executable(path))
            return path;
    }
    return NULL;
}

static void put_first(struct pool *pool, const char *folder, const char **path)
{
    const char *wrapped = pool_printf(pool, ":%s:", *path);
    if (!strchr(folder, ':') && !strstr(wrapped, pool_printf(pool, ":%s:", folder)))
        *path = pool_printf(pool, "%s:%s", folder, *path);
}

/* A script or a command may call any program of the active environments. */
static bool expose_active(struct pool *pool, struct view *view, const char **path,
                          struct error *err)
{
    const struct strings folders = active_folders(pool);
    for (size_t i = folders.count; i-- > 0;) {
        const char *python = path_join(pool, folders.items[i], "python");
        if (access(folders.items[i], F_OK) != 0)
            continue;
        if (!view_expose_installation(pool, view, folders.items[i], err) ||
            (is_executable(python) && !view_expose_program(pool, view, python, err)))
            return false;
        put_first(pool, folders.items[i], path);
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
        !expose_active(pool, view, &out->path, err))
        return false;
    if (!name)
        return true;

    out->interpreter = *name != '/' ? search(pool, name) : is_executable(name) ? name : NULL;
    if (!out->interpreter)
        return fail(err, REASON_RUNTIME_MISSING,
                    "cannot find %s%s" CURE_MARK
                    "install it, or set runtimes.%s.command in the policy",
                    name, *name == '/' ? "" : " in " SYSTEM_PATH " or an active environment",
                    runtime->language);
    put_first(pool, path_dirname(pool, out->interpreter), &out->path);
    return view_expose_program(pool, view, out->interpreter, err);
}
