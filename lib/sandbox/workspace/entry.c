#include "sandbox/workspace/entry.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "core/os/fd.h"

bool entry_chmod(int dir, const char *name, mode_t mode)
{
    AUTO_FD int fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return false;
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    errno = ELOOP;
    return !S_ISLNK(info.st_mode) && chmod(path, mode & ALLPERMS) == 0;
}

int entry_open_file(int dir, const char *name, mode_t mode, struct stat *info)
{
    const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    AUTO_FD int fd = openat(dir, name, flags);
    if (fd < 0 && errno == EACCES && entry_chmod(dir, name, mode | S_IRUSR)) {
        fd = openat(dir, name, flags);
        entry_chmod(dir, name, mode);
    }
    if (fd < 0 || fstat(fd, info) != 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(info->st_mode) ? fd_take(&fd) : -1;
}

int entry_open_parent(int workspace, const char *path)
{
    int dir = fcntl(workspace, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; dir >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        AUTO_FD int parent = dir;
        char name[NAME_MAX + 1];
        (void)snprintf(name, sizeof name, "%.*s", (int)(slash - path), path);
        dir = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return dir;
}
