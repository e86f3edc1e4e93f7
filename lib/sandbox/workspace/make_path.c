#include "sandbox/workspace/make_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_parents(int dir, const char *path)
{
    char parent[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        size_t len = MIN((size_t)(slash - path), sizeof parent - 1);
        *(char *)mempcpy(parent, path, len) = '\0';
        if (mkdirat(dir, parent, 0755) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

bool make_dir(int dir, const char *path)
{
    return mkdirat(dir, path, 0755) == 0 || errno == EEXIST ||
           (errno == ENOENT && make_parents(dir, path) && mkdirat(dir, path, 0755) == 0);
}

int make_file(int dir, const char *path, mode_t mode)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int fd = openat(dir, path, flags, mode);
    return fd < 0 && errno == ENOENT && make_parents(dir, path) ? openat(dir, path, flags, mode)
                                                                : fd;
}

bool make_link(int dir, const char *path, const char *target)
{
    return symlinkat(target, dir, path) == 0 ||
           (errno == ENOENT && make_parents(dir, path) && symlinkat(target, dir, path) == 0);
}
