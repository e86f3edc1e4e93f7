/* Writes the layer that lies over the host's directory. A directory of it stands for the host's,
 * so it takes that one's mode and times. The host's may change meanwhile, so no link is followed.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/overlay_inside.h"

enum { DIR_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

bool mask_take_entry(struct bytes *rest, struct mask_entry *entry)
{
    struct mask_record record;
    if (rest->len == 0)
        return false;
    memcpy(&record, rest->data, sizeof record);
    const char *path = rest->data + sizeof record;
    *entry = (struct mask_entry){
        record.kind, record.overlay, path, {path + record.path_size, record.content_len}};
    const size_t size = sizeof record + record.path_size + record.content_len;
    *rest = (struct bytes){rest->data + size, rest->len - size};
    return true;
}

static bool set_attributes(int dir, const char *name, const struct stat *like)
{
    const struct timespec times[] = {like->st_atim, like->st_mtim};
    return (S_ISLNK(like->st_mode) ||
            fchmodat(dir, name, like->st_mode & (ACCESSPERMS | S_ISVTX), 0) == 0) &&
           utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW) == 0;
}

bool mask_copy_attributes(int from, int to)
{
    struct stat info;
    return fstat(from, &info) == 0 && set_attributes(to, ".", &info);
}

static int create(int layer, const char *name)
{
    return openat(layer, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* What the program could not read stays as it is. */
static bool copy_file(int lower, int layer, const char *name, const struct stat *info)
{
    AUTO_FD int from = openat(lower, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (from < 0)
        return errno == EACCES;
    AUTO_FD int to = create(layer, name);
    ssize_t sent = 1;
    for (off_t left = info->st_size; to >= 0 && sent > 0 && left > 0; left -= sent)
        sent = sendfile(to, from, NULL, (size_t)left);
    return to >= 0 && sent >= 0 && set_attributes(layer, name, info);
}

static bool copy(int lower, int layer, const char *name, const struct stat *info)
{
    if (S_ISREG(info->st_mode))
        return copy_file(lower, layer, name, info);
    if (S_ISDIR(info->st_mode))
        return (mkdirat(layer, name, 0700) == 0 || errno == EEXIST) &&
               set_attributes(layer, name, info);
    char target[PATH_MAX] = "";
    return readlinkat(lower, name, target, sizeof target - 1) < 0 ||
           (symlinkat(target, layer, name) == 0 && set_attributes(layer, name, info));
}

static bool write_last(int lower, int layer, const char *name, const struct mask_entry *entry)
{
    struct stat info;
    if (fstatat(layer, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(info.st_mode))
        return true; /* the first entry for a file holds */
    if (entry->kind == MASK_HIDE)
        return mknodat(layer, name, S_IFCHR, 0) == 0; /* a whiteout */
    if (fstatat(lower, name, &info, AT_SYMLINK_NOFOLLOW) != 0) {
        if (entry->kind == MASK_COPY)
            return true;
        info = (struct stat){.st_mode = 0600};
    }
    if (entry->kind == MASK_COPY)
        return copy(lower, layer, name, &info);
    AUTO_FD int file = create(layer, name);
    return file >= 0 && fd_write_all(file, entry->content.data, entry->content.len) &&
           set_attributes(layer, name, &info);
}

/* One that init cannot reach, the program cannot either. It is made all the same. */
static bool restore(int lower, int layer)
{
    return lower < 0 || mask_copy_attributes(lower, layer);
}

static void move_into(int *dir, const char *name)
{
    AUTO_FD int parent = *dir;
    *dir = openat(parent, name, DIR_FLAGS);
}

bool mask_write_entry(int lower_top, int layer_top, const struct mask_entry *entry)
{
    AUTO_FD int lower = openat(lower_top, ".", DIR_FLAGS);
    AUTO_FD int layer = openat(layer_top, ".", DIR_FLAGS);
    const char *rest = entry->path;
    for (const char *slash; (slash = strchr(rest, '/')); rest = slash + 1) {
        char name[NAME_MAX + 1];
        *(char *)mempcpy(name, rest, MIN((size_t)(slash - rest), NAME_MAX)) = '\0';
        if (mkdirat(layer, name, 0755) == 0 ? !restore(lower, layer) : errno != EEXIST)
            return false;
        move_into(&lower, name);
        move_into(&layer, name);
    }
    return write_last(lower, layer, rest, entry) && restore(lower, layer);
}
