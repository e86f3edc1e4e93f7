#include "backend/local/pyenv.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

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

const char *pyenv_prefix(struct pool *pool, const char *root, const char *version)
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
