#include "sandbox/workspace/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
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

enum { SECOND_NS = 1000000000 };

int file_compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct file *)a)->path, ((const struct file *)b)->path);
}

struct files files_concat(struct pool *pool, const struct files *first, const struct files *second)
{
    struct files all = {0};
    for (size_t i = 0; i < first->count; i++)
        POOL_PUSH(pool, &all, first->items[i]);
    for (size_t i = 0; i < second->count; i++)
        POOL_PUSH(pool, &all, second->items[i]);
    return all;
}

unsigned file_mode(const struct file *file, bool is_input)
{
    if (file->stamp.has_mode)
        return file->stamp.mode;
    if (file->kind == FILE_DIR)
        return 0755;
    return (is_input ? 0444U : 0644U) | (file->is_executable ? 0111U : 0);
}

struct file_stamp file_stamp_at(struct timespec modified)
{
    const int64_t seconds = MIN(MAX(modified.tv_sec, 0), INT64_MAX / SECOND_NS - 1);
    return (struct file_stamp){true, .modified_ns = seconds * SECOND_NS + modified.tv_nsec};
}

struct timespec file_stamp_time(const struct file_stamp *stamp)
{
    return (struct timespec){stamp->modified_ns / SECOND_NS, stamp->modified_ns % SECOND_NS};
}

void files_sort(struct files *files)
{
    if (files->count > 1)
        qsort(files->items, files->count, sizeof *files->items, file_compare_paths);
}

struct file *files_find(const struct files *sorted, const char *path)
{
    return sorted->count == 0 ? NULL
                              : bsearch(&(struct file){path}, sorted->items, sorted->count,
                                        sizeof *sorted->items, file_compare_paths);
}
