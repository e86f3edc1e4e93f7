/* Puts a contract's files and inputs in the workspace. */
#include <sys/stat.h>
#include <time.h>

#include "base/fd.h"
#include "jail/inside.h"

static bool write_file(int dir, const struct file *file, mode_t mode, struct timespec time)
{
    const struct file_stamp *stamp = &file->stamp;
    if (stamp->is_set)
        time = (struct timespec){stamp->modified_ns / 1000000000, stamp->modified_ns % 1000000000};
    AUTO_FD int fd = make_file(dir, file->path, mode | (file->is_executable ? 0111 : 0));
    return fd >= 0 && fd_write_all(fd, file->content.data, file->content.len) &&
           (!stamp->is_set || fchmod(fd, stamp->mode) == 0) &&
           futimens(fd, (const struct timespec[]){time, time}) == 0;
}

static bool write_files(struct inside *inside, const struct files *files, mode_t mode,
                        struct timespec now)
{
    for (const struct file *file = files->items; file < files->items + files->count; file++) {
        inside->subject = file->path;
        if ((file->kind == FILE_FOLDER && !make_folder(inside->disk_fd, file->path)) ||
            (file->kind == FILE_PLAIN && !write_file(inside->disk_fd, file, mode, now)))
            return false;
    }
    return true;
}

/* They come last, even after the view, so that nothing is made through one. */
bool root_write_links(struct inside *inside)
{
    const struct files *files = inside->plan->files;
    for (const struct file *file = files->items; file < files->items + files->count; file++) {
        inside->subject = file->path;
        if (file->kind == FILE_LINK && !make_link(inside->disk_fd, file->path, file->content.data))
            return false;
    }
    return true;
}

bool root_write_files(struct inside *inside)
{
    struct timespec now; /* one time for all, so that make(1) does not depend on their order */
    return clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 &&
           write_files(inside, inside->plan->files, 0644, now) &&
           write_files(inside, inside->plan->inputs, 0444, now) &&
           make_folder(inside->disk_fd, "out");
}
