#include "run/changes/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/os/fd.h"
#include "sandbox/workspace/entry.h"

bool layer_stat(int dir, const char *name, struct stat *out)
{
    *out = (struct stat){0};
    return dir < 0 || fstatat(dir, name, out, AT_SYMLINK_NOFOLLOW) == 0 || errno == ENOENT;
}

bool is_whiteout(const struct stat *info)
{
    return S_ISCHR(info->st_mode) && info->st_rdev == 0;
}

bool is_opaque(int dir)
{
    char value;
    return fgetxattr(dir, "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

int layer_open_dir(enum layer layer, int top, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    const char *slash = strchr(path, '/');
    const char *name = slash   ? pool_strndup(&pool, path, (size_t)(slash - path))
                       : *path ? path
                               : ".";
    const mode_t needed = S_IRUSR | S_IXUSR;
    struct stat info;
    if (layer == LAYER_UPPER &&
        fstatat(top, *path ? name : "", &info, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
        S_ISDIR(info.st_mode) && (info.st_mode & needed) != needed) {
        if (*path) /* without that mode, not even "." can be looked up */
            entry_chmod(top, name, info.st_mode | needed);
        else
            (void)chmod(pool_printf(&pool, "/proc/self/fd/%d", top), info.st_mode | needed);
    }
    AUTO_FD int fd = openat(top, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && slash ? layer_open_dir(layer, fd, slash + 1) : fd_take(&fd);
}

int layer_open_file(enum layer layer, int top, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int dir = layer_open_dir(layer, top, path_dirname(&pool, path));
    const char *name = path_basename(path);
    struct stat info;
    if (dir < 0 || fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    errno = S_ISLNK(info.st_mode) ? ELOOP : EINVAL;
    if (!S_ISREG(info.st_mode))
        return -1;
    return layer == LAYER_UPPER
               ? entry_open_file(dir, name, info.st_mode, &info)
               : openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

bool layer_read(enum layer layer, int top, const char *path, int64_t max, struct buf *out)
{
    AUTO_FD int fd = layer_open_file(layer, top, path);
    if (fd >= 0 || errno != ELOOP)
        return fd >= 0 && fd_read_all(fd, (size_t)max, out);
    AUTO_FD int dir = entry_open_parent(top, path);
    char text[PATH_MAX];
    const ssize_t len = readlinkat(dir, path_basename(path), text, sizeof text);
    if (len < 0 || len > max)
        return false;
    buf_add(out, text, (size_t)len);
    return true;
}

bool layer_list(struct pool *pool, int dir, size_t max, struct strings *names)
{
    if (dir < 0)
        return true;
    AUTO_DIR DIR *listing = dir_open_at(dir, ".");
    for (const char *name; listing && (name = dir_next(listing));) {
        errno = E2BIG;
        if (names->count >= max)
            return false;
        strings_add(pool, names, pool_strdup(pool, name));
    }
    return listing && errno == 0;
}

bool has_changed_since(const struct stat *info, struct timespec time)
{
    return info->st_ctim.tv_sec != time.tv_sec ? info->st_ctim.tv_sec > time.tv_sec
                                               : info->st_ctim.tv_nsec > time.tv_nsec;
}
