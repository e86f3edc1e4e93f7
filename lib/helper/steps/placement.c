#include "helper/steps/placement.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/jail.h"

enum { DIR_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

static const char *const top_paths[PLACE_COUNT] = {JAIL_WORKSPACE, JAIL_HOME};

bool placement_open(struct placement *placement)
{
    *placement = (struct placement){.parent = -1, .file = -1};
    for (size_t i = 0; i < PLACE_COUNT; i++)
        if ((placement->tops[i] = open(top_paths[i], DIR_FLAGS)) < 0)
            return false;
    return true;
}

static bool remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR || fchmodat(parent, name, S_IRWXU, 0) != 0)
        return false;
    AUTO_DIR DIR *dir = dir_open_at(parent, name);
    for (const char *entry; dir && (entry = dir_next(dir));)
        if (!remove_tree(dirfd(dir), entry))
            return false;
    return dir && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/* For the directory at the first `len` bytes of the path. */
static void defer_mode(struct placement *placement, size_t len, mode_t mode, struct timespec time)
{
    POOL_PUSH(&placement->pool, &placement->dirs,
              (struct pending_dir){placement->place,
                                   pool_strndup(&placement->pool, placement->path, len), mode, time,
                                   placement->dirs.count});
}

static bool is_writable(const struct stat *dir)
{
    return (dir->st_mode & S_IRWXU) == S_IRWXU;
}

static void defer_old_mode(struct placement *placement, size_t len, const struct stat *dir)
{
    defer_mode(placement, len, dir->st_mode & ALLPERMS, (struct timespec){.tv_nsec = UTIME_OMIT});
}

static int open_top(struct placement *placement)
{
    const int top = placement->tops[placement->place];
    struct stat info;
    if (fstat(top, &info) == 0 && !is_writable(&info) && fchmod(top, info.st_mode | S_IRWXU) == 0)
        defer_old_mode(placement, 0, &info);
    return fcntl(top, F_DUPFD_CLOEXEC, 0);
}

enum if_absent { FAIL_IF_ABSENT, MAKE_IF_ABSENT };

/* Opens the directory at the `len` bytes of the path from `at` on, and makes it writable. */
static int open_component(struct placement *placement, int parent, size_t at, size_t len,
                          enum if_absent if_absent)
{
    char name[FILES_PATH_MAX + 1];
    *(char *)mempcpy(name, placement->path + at, len) = '\0';
    struct stat info;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(info.st_mode)) {
        errno = ENOENT;
        if (if_absent == FAIL_IF_ABSENT || !remove_tree(parent, name) ||
            mkdirat(parent, name, 0755) != 0)
            return -1;
    } else if (!is_writable(&info) && fchmodat(parent, name, info.st_mode | S_IRWXU, 0) == 0) {
        defer_old_mode(placement, at + len, &info);
    }
    return openat(parent, name, DIR_FLAGS);
}

static bool open_parent(struct placement *placement, enum if_absent if_absent)
{
    fd_close(&placement->parent);
    placement->parent = open_top(placement);
    placement->name = placement->path;
    for (const char *slash; placement->parent >= 0 && (slash = strchr(placement->name, '/'));) {
        AUTO_FD int above = placement->parent;
        placement->parent =
            open_component(placement, above, (size_t)(placement->name - placement->path),
                           (size_t)(slash - placement->name), if_absent);
        placement->name = slash + 1;
    }
    return placement->parent >= 0;
}

static bool is_beneath_top(const char *path)
{
    for (const char *name = path;; name++) {
        const size_t len = strcspn(name, "/");
        if (len <= 2 && strspn(name, ".") == len)
            return false;
        name += len;
        if (!*name)
            return true;
    }
}

static bool set_path(struct placement *placement, enum step_place place, struct bytes path)
{
    placement->place = place;
    *(char *)mempcpy(placement->path, path.data, MIN(path.len, FILES_PATH_MAX)) = '\0';
    errno = path.len > FILES_PATH_MAX ? ENAMETOOLONG : EINVAL;
    return strlen(placement->path) == path.len && is_beneath_top(placement->path);
}

bool placement_remove(struct placement *placement, struct bytes path)
{
    if (!set_path(placement, PLACE_WORKSPACE, path))
        return false;
    return open_parent(placement, FAIL_IF_ABSENT) ? remove_tree(placement->parent, placement->name)
                                                  : errno == ENOENT;
}

static struct timespec time_of(struct placement *placement)
{
    const struct wire_file *head = &placement->head;
    if (!placement->time.tv_sec)
        (void)clock_gettime(CLOCK_REALTIME, &placement->time);
    return head->is_stamped ? (struct timespec){head->modified_s, head->modified_ns}
                            : placement->time;
}

static bool finish_if_whole(struct placement *placement)
{
    if (placement->bytes_left > 0)
        return true;
    const struct timespec times[] = {time_of(placement), time_of(placement)};
    if (placement->head.kind == FILE_LINK) {
        placement->link_text[placement->head.size] = '\0';
        return symlinkat(placement->link_text, placement->parent, placement->name) == 0 &&
               utimensat(placement->parent, placement->name, times, AT_SYMLINK_NOFOLLOW) == 0;
    }
    AUTO_FD int file = fd_take(&placement->file);
    return fchmod(file, (mode_t)placement->head.mode & ACCESSPERMS) == 0 &&
           futimens(file, times) == 0;
}

static bool place_dir(struct placement *placement)
{
    const size_t at = (size_t)(placement->name - placement->path), len = strlen(placement->name);
    AUTO_FD int dir = open_component(placement, placement->parent, at, len, MAKE_IF_ABSENT);
    if (dir >= 0 && placement->head.is_stamped)
        defer_mode(placement, at + len, (mode_t)placement->head.mode & ACCESSPERMS,
                   time_of(placement));
    return dir >= 0;
}

bool placement_begin_file(struct placement *placement, struct frame *frame)
{
    struct wire_file *head = &placement->head;
    errno = EPROTO;
    if (placement->bytes_left > 0 || frame->channel >= PLACE_COUNT ||
        !frame_take(frame, NUMBERS(head)) || (head->kind == FILE_LINK && head->size >= PATH_MAX) ||
        !set_path(placement, frame->channel, frame->payload) ||
        !open_parent(placement, MAKE_IF_ABSENT))
        return false;
    if (head->kind == FILE_DIR)
        return place_dir(placement);
    if (!remove_tree(placement->parent, placement->name))
        return false;
    placement->bytes_left = head->size;
    if (head->kind == FILE_LINK)
        return finish_if_whole(placement);
    placement->file =
        openat(placement->parent, placement->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return placement->file >= 0 && finish_if_whole(placement);
}

bool placement_add_content(struct placement *placement, struct bytes content)
{
    errno = EPROTO;
    if (content.len == 0 || (int64_t)content.len > placement->bytes_left)
        return false;
    if (placement->head.kind == FILE_LINK)
        memcpy(placement->link_text + placement->head.size - placement->bytes_left, content.data,
               content.len);
    else if (!fd_write_all(placement->file, content.data, content.len))
        return false;
    placement->bytes_left -= (int64_t)content.len;
    return finish_if_whole(placement);
}

/* Each before its parent, whose mode may shut the server out. Of two for one path, the later. */
static int compare_dirs(const void *a, const void *b)
{
    const struct pending_dir *left = a, *right = b;
    return strcmp(right->path, left->path) ?: (left->order < right->order ? -1 : 1);
}

/* A later file may have taken its place, so this may find nothing to do. */
static void stamp_dir(const struct placement *placement, const struct pending_dir *pending)
{
    char path[FILES_PATH_MAX + 1];
    memcpy(path, pending->path, strlen(pending->path) + 1);
    AUTO_FD int dir = fcntl(placement->tops[pending->place], F_DUPFD_CLOEXEC, 0);
    for (char *rest = *path ? path : NULL; rest && dir >= 0;) {
        AUTO_FD int above = dir;
        dir = openat(above, strsep(&rest, "/"), DIR_FLAGS);
    }
    if (dir >= 0 && futimens(dir, (const struct timespec[]){pending->time, pending->time}) == 0)
        (void)fchmod(dir, pending->mode);
}

void placement_finish(struct placement *placement)
{
    if (placement->file >= 0)
        (void)unlinkat(placement->parent, placement->name, 0);
    fd_close(&placement->file);
    fd_close(&placement->parent);
    (void)mkdirat(placement->tops[PLACE_WORKSPACE], "out", 0755);

    struct pending_dir *dirs = placement->dirs.items;
    const size_t count = placement->dirs.count;
    if (count > 1)
        qsort(dirs, count, sizeof *dirs, compare_dirs);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || dirs[i].place != dirs[i + 1].place ||
            strcmp(dirs[i].path, dirs[i + 1].path) != 0)
            stamp_dir(placement, &dirs[i]);
    pool_free(&placement->pool);
    placement->dirs.items = NULL;
    placement->dirs.count = 0;
    placement->time = (struct timespec){0};
    placement->bytes_left = 0;
}
