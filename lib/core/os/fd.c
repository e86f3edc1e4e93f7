#include "core/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/os/gvisor.h"

void fd_close(int *fd)
{
    if (*fd < 0)
        return;
    int saved = errno;
    close(fd_take(fd));
    errno = saved;
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static void close_kept(void *fd)
{
    fd_close(fd);
}

int fd_keep(struct pool *pool, int fd)
{
    int cause = errno;
    int *kept = pool_adopt(pool, pool_alloc(pool, 1, sizeof *kept), close_kept);
    errno = cause;
    return *kept = fd;
}

bool pipe_open_to_all(int pipe)
{
    return fchmod(pipe, 0666) == 0 || kernel_is_gvisor();
}

bool stdio_pipes_open(int *const near_ends[3], int far_ends[3])
{
    for (size_t i = 0; i < 3; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        far_ends[i] = ends[i != STDIN_FILENO];
        *near_ends[i] = ends[i == STDIN_FILENO];
        if (!pipe_open_to_all(ends[0]) || fcntl(*near_ends[i], F_SETFL, O_NONBLOCK) != 0)
            return false;
    }
    return true;
}

bool stat_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

void dir_close(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

DIR *dir_open_at(int dirfd, const char *path)
{
    int fd = openat(dirfd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir)
        fd_close(&fd);
    return dir;
}

const char *dir_next(DIR *dir)
{
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

bool dir_is_empty(int dirfd, const char *path)
{
    AUTO_DIR DIR *dir = dir_open_at(dirfd, path);
    return dir && !dir_next(dir) && errno == 0;
}

bool fd_write_all(int fd, const void *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t count = write(fd, (const char *)data + done, len - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(count, 0);
    }
    return true;
}

bool fd_read_all(int fd, size_t max, struct buf *out)
{
    for (size_t total = 0; total <= max;) {
        size_t want = MIN(MAX(total, 4096), max - total + 1);
        ssize_t count = read(fd, buf_reserve(out, want), want);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return count == 0;
        buf_resize(out, out->len + (size_t)count);
        total += (size_t)count;
    }
    errno = EFBIG;
    return false;
}

bool file_read(int dirfd, const char *path, size_t max, struct buf *out)
{
    AUTO_FD int fd = openat(dirfd, path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && fd_read_all(fd, max, out);
}

bool file_read_text(int dirfd, const char *path, char *text, size_t size)
{
    AUTO_FD int fd = openat(dirfd, path, O_RDONLY | O_CLOEXEC);
    ssize_t count = fd < 0 ? -1 : read(fd, text, size - 1);
    text[MAX(count, 0)] = '\0';
    return count >= 0;
}

bool file_write_text(int dirfd, const char *path, const char *text)
{
    AUTO_FD int fd = openat(dirfd, path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

int64_t fd_raise_limit(void)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return (int64_t)MIN(limit.rlim_cur, INT32_MAX);
}
