#include "core/base/path.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"
#include "helper_dir.inc"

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

const char *path_of_helper(struct pool *pool, const char *name)
{
    static const char *const dirs[] = {INSTALLED_HELPERS, "../libexec" /* as built */};
    const char *tool = path_resolve(pool, "/proc/self/exe");
    for (size_t i = 0; tool && i < LEN(dirs); i++) {
        const char *dir = path_join(pool, path_dirname(pool, tool), dirs[i]);
        const char *path = path_resolve(pool, path_join(pool, dir, name));
        if (path)
            return path;
    }
    return NULL;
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

/* The ] that closes the [ at `open`, or NULL. */
static const char *bracket_end(const char *open)
{
    const char *at = open + 1 + (open[1] == '!' || open[1] == '^');
    do {
        const char *class_end = starts_with(at, "[:") ? strchr(at, ']') : NULL;
        if (class_end && class_end > at + 2 && class_end[-1] == ':')
            at = class_end;
        else if (*at == '\\')
            at++;
        if (*at == '\0')
            return NULL;
    } while (*++at != ']');
    return at;
}

/* Where the first component of `pattern` ends, which is not at a slash in brackets. NULL if a
 * bracket is left open, for then git matches nothing. */
static const char *glob_end(const char *pattern)
{
    const char *at = pattern;
    for (; *at && *at != '/' && !starts_with(at, "\\/"); at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '[' && !(at = bracket_end(at)))
            return NULL;
    }
    return at;
}

/* What is left of `pattern` if its first component matches that of `path`, else NULL. */
static const char *match_component(const char *pattern, const char *path)
{
    char glob[PATH_MAX];
    char name[NAME_MAX + 1];
    const char *end = glob_end(pattern);
    const size_t name_len = strcspn(path, "/");
    if (!end || end - pattern >= PATH_MAX || name_len > NAME_MAX)
        return NULL;
    *(char *)mempcpy(glob, pattern, (size_t)(end - pattern)) = '\0';
    *(char *)mempcpy(name, path, name_len) = '\0';
    return fnmatch(glob, name, 0) == 0 ? next_component(end) : NULL;
}

/* Goes back only to the latest ** so that no pattern takes exponential time. */
bool path_matches(const char *pattern, const char *path)
{
    const char *retry_pattern = NULL;
    const char *retry_path = NULL;
    while (*path) {
        size_t stars = strspn(pattern, "*");
        const char *rest;
        if (stars >= 2 && pattern[stars] == '\0')
            return true;
        if (stars >= 2 && pattern[stars] == '/') {
            retry_pattern = pattern = next_component(pattern);
            retry_path = path;
        } else if (*pattern && (rest = match_component(pattern, path))) {
            pattern = rest;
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
