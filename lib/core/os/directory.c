#include "core/os/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/os/fd.h"

bool dirs_make(const char *path, mode_t mode)
{
    AUTO_POOL struct pool pool = {0};
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    const char *parent = path_dirname(&pool, path);
    return errno == ENOENT && strcmp(parent, path) != 0 && dirs_make(parent, mode) &&
           (mkdir(path, mode) == 0 || errno == EEXIST);
}

int dir_open(int top, const char *path, mode_t mode)
{
    AUTO_POOL struct pool pool = {0};
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    const char *slash = strchr(path, '/');
    const char *name = slash ? pool_strndup(&pool, path, (size_t)(slash - path)) : path;
    if (strcmp(name, "..") == 0) {
        errno = EINVAL;
        return -1;
    }
    AUTO_FD int fd = openat(top, name, flags);
    if (fd < 0 && errno == ENOENT && mode && (mkdirat(top, name, mode) == 0 || errno == EEXIST))
        fd = openat(top, name, flags);
    return fd >= 0 && slash ? dir_open(fd, slash + 1, mode) : fd_take(&fd);
}

bool dir_remove_if(int parent, const char *name, bool (*may_empty)(int parent, int dir))
{
    AUTO_DIR DIR *dir = dir_open_at(parent, name);
    const bool is_emptied = dir && (!may_empty || may_empty(parent, dirfd(dir)));
    for (const char *entry; is_emptied && (entry = dir_next(dir));)
        if (!dir_remove_if(dirfd(dir), entry, may_empty))
            return false;
    return unlinkat(parent, name, dir ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT;
}

bool dir_remove(int parent, const char *name)
{
    return dir_remove_if(parent, name, NULL);
}
