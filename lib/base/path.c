#include "base/path.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_dirname(struct pool *pool, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : pool_strndup(pool, path, (size_t)(slash - path));
}

const char *path_join(struct pool *pool, const char *dir, const char *name)
{
    size_t dir_len = strlen(dir);
    char *path = pool_alloc(pool, dir_len + strlen(name) + 2, 1);
    char *end = stpcpy(path, dir);
    if (dir_len > 0 && *name && dir[dir_len - 1] != '/')
        *end++ = '/';
    stpcpy(end, name);
    return path;
}

const char *path_beneath(const char *path, const char *dir)
{
    if (!starts_with(path, dir))
        return NULL;
    const char *rest = path + strlen(dir);
    if (*rest == '\0' || *dir == '\0' || ends_with(dir, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

const char *path_resolve(struct pool *pool, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? pool_strdup(pool, resolved) : NULL;
}

const char *path_from_env(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value == '/' ? value : NULL;
}

const char *path_xdg(struct pool *pool, const char *variable, const char *home_default,
                     const char *name)
{
    const char *base = path_from_env(variable);
    const char *home = path_from_env("HOME");
    if (!base && home)
        base = path_join(pool, home, home_default);
    return base ? path_join(pool, base, name) : NULL;
}

static const char *next_component(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : path + strlen(path);
}

static bool copy_component(const char *path, char *out, size_t size)
{
    size_t len = strcspn(path, "/");
    if (len >= size)
        return false;
    *(char *)mempcpy(out, path, len) = '\0';
    return true;
}

static bool component_matches(const char *pattern, const char *path)
{
    char glob[PATH_MAX];
    char name[NAME_MAX + 1];
    return copy_component(pattern, glob, sizeof glob) && copy_component(path, name, sizeof name) &&
           fnmatch(glob, name, 0) == 0;
}

/* Goes back only to the latest ** so that no pattern takes exponential time. */
bool path_matches(const char *pattern, const char *path)
{
    const char *retry_pattern = NULL;
    const char *retry_path = NULL;
    while (*path) {
        if (strcmp(pattern, "**") == 0)
            return true;
        if (starts_with(pattern, "**/")) {
            retry_pattern = pattern = next_component(pattern);
            retry_path = path;
        } else if (*pattern && component_matches(pattern, path)) {
            pattern = next_component(pattern);
            path = next_component(path);
        } else if (retry_pattern) {
            pattern = retry_pattern;
            path = retry_path = next_component(retry_path);
        } else {
            return false;
        }
    }
    return *pattern == '\0';
}
