#include "run/changes/diff_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/os/fd.h"

enum { OPEN_FLAGS = O_WRONLY | O_NOCTTY | O_CLOEXEC };

/* Such as /dev/stdout, which the program's output may have gone to by then. */
static int copy_of_standard_stream(const char *path)
{
    struct stat named, stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(path, &named) == 0 && fstat(fd, &stream) == 0 &&
            stat_is_same_file(&named, &stream))
            return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return -1;
}

struct diff_file *diff_file_open(struct pool *pool, const char *path, struct error *err)
{
    struct diff_file *file = pool_alloc(pool, 1, sizeof *file);
    *file = (struct diff_file){path, .fd = fd_keep(pool, copy_of_standard_stream(path)),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    if (file->fd >= 0)
        return file;
    AUTO_FD int fd = open(path, OPEN_FLAGS);
    const bool is_new = fd < 0 && errno == ENOENT;
    if (is_new)
        fd = open(path, OPEN_FLAGS | O_CREAT, 0666);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 ||
        (S_ISREG(info.st_mode) && !(file->real_path = path_resolve(pool, path)))) {
        error_set_errno(err, REASON_BAD_INPUT, "--diff: cannot write to %s", path);
        return NULL;
    }
    if (!file->real_path)
        file->fd = fd_keep(pool, fd_take(&fd));
    else if (is_new)
        (void)unlink(file->real_path);
    return file;
}

/* No numbered file is overwritten, since the user did not name it. */
static int open_next(struct diff_file *file, struct pool *pool, const char **location)
{
    *location = file->real_path;
    if (file->count++ == 0)
        return open(*location, OPEN_FLAGS | O_CREAT | O_TRUNC, 0666);
    for (;; file->count++) {
        *location = pool_printf(pool, "%s.%u", file->real_path, file->count);
        const int fd = open(*location, OPEN_FLAGS | O_CREAT | O_EXCL, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

static bool write_locked(struct diff_file *file, const struct change_set *set,
                         const char **location)
{
    *location = file->path;
    if (file->fd >= 0)
        return patch_write(set, PATCH_RELEASED, file->fd);
    const bool is_empty = patch_file_count(set, PATCH_RELEASED) == 0;
    if (is_empty && file->is_emptied)
        return true;
    file->is_emptied = true;
    AUTO_FD int fd = open_next(file, set->pool, location);
    file->count -= is_empty;
    if (fd < 0 || patch_write(set, PATCH_RELEASED, fd))
        return fd >= 0;
    const int cause = errno;
    (void)!ftruncate(fd, 0);
    errno = cause;
    return false;
}

bool diff_file_write(struct diff_file *file, const struct change_set *set, const char **location)
{
    pthread_mutex_lock(&file->lock);
    const bool ok = write_locked(file, set, location);
    pthread_mutex_unlock(&file->lock);
    return ok;
}
