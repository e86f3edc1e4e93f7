/* Descriptors and whole files. Failures are false with errno set. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "core/base/buf.h"

/* Closes, sets to -1, and keeps errno. */
void fd_close(int *fd);
#define AUTO_FD CLEANUP(fd_close)
int fd_take(int *fd);
/* Gives the descriptor to the pool, and returns it. */
int fd_keep(struct pool *pool, int fd);

/* So that a program with another uid can open it as /dev/stdout. gVisor cannot, and runs only pods,
 * which have one uid. */
MUST_USE bool pipe_open_to_all(int pipe);
/* Pipes for a program's stdin, stdout and stderr. The near ends do not block. */
MUST_USE bool stdio_pipes_open(int *const near_ends[3], int far_ends[3]);

bool stat_is_same_file(const struct stat *a, const struct stat *b);

void dir_close(DIR **dir);
#define AUTO_DIR CLEANUP(dir_close)
DIR *dir_open_at(int dirfd, const char *path);
/* The next name other than "." and "..". NULL at the end, with errno 0. */
const char *dir_next(DIR *dir);
/* False also if it cannot be read. */
bool dir_is_empty(int dirfd, const char *path);

MUST_USE bool fd_write_all(int fd, const void *data, size_t len);

/* Appends to `out`. More than `max` bytes is EFBIG. */
MUST_USE bool fd_read_all(int fd, size_t max, struct buf *out);
MUST_USE bool file_read(int dirfd, const char *path, size_t max, struct buf *out);

/* For the small files of /proc and of cgroups. Neither allocates. */
MUST_USE bool file_read_text(int dirfd, const char *path, char *text, size_t size);
MUST_USE bool file_write_text(int dirfd, const char *path, const char *text);

/* Raises the soft limit on descriptors to the hard one, and returns the limit. */
int64_t fd_raise_limit(void);
