/* Puts a contract's files and inputs in the workspace. */
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "core/os/fd.h"
#include "sandbox/jail/inside.h"

static bool write_file(const struct inside *inside, const struct file *file, bool is_input,
                       struct timespec now)
{
    const struct timespec time = file->stamp.is_set ? file_stamp_time(&file->stamp) : now;
    const mode_t mode = file_mode(file, is_input);
    AUTO_FD int fd = make_file(inside->disk_fd, file->path, mode);
    return fd >= 0 && run_message_copy_file(file, inside->run_fds.items[RUN_FD_PIPE], fd) &&
           (!file->stamp.has_mode || fchmod(fd, mode) == 0) &&
           futimens(fd, (const struct timespec[]){time, time}) == 0;
}

static bool write_files(struct inside *inside, const struct files *files, bool is_input,
                        struct timespec now)
{
    for (const struct file *file = files->items; file < files->items + files->count; file++) {
        inside->subject = file->path;
        if ((file->kind == FILE_DIR && !make_dir(inside->disk_fd, file->path)) ||
            (file->kind == FILE_PLAIN && !write_file(inside, file, is_input, now)))
            return false;
    }
    return true;
}

bool root_write_files(struct inside *inside)
{
    struct timespec now; /* one time for all, so that make(1) does not depend on their order */
    const struct jail_run *run = &inside->message.run;
    return clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 &&
           write_files(inside, &run->files, false, now) &&
           write_files(inside, &run->inputs, true, now);
}

static bool write_links(struct inside *inside, const struct files *files)
{
    for (const struct file *file = files->items; file < files->items + files->count; file++) {
        inside->subject = file->path;
        if (file->kind == FILE_LINK && !make_link(inside->disk_fd, file->path, file->content.data))
            return false;
    }
    return true;
}

/* init's capabilities take it through a directory of any mode. */
static bool stamp_links_and_dirs(struct inside *inside, const struct files *files)
{
    for (const struct file *file = files->items; file < files->items + files->count; file++) {
        if (file->kind == FILE_PLAIN || !file->stamp.is_set)
            continue;
        inside->subject = file->path;
        const struct timespec time = file_stamp_time(&file->stamp);
        if (utimensat(inside->disk_fd, file->path, (const struct timespec[]){time, time},
                      AT_SYMLINK_NOFOLLOW) != 0 ||
            (file->kind == FILE_DIR && file->stamp.has_mode &&
             fchmodat(inside->disk_fd, file->path, file->stamp.mode, 0) != 0))
            return false;
    }
    return true;
}

/* They come last, even after the view, so that nothing is made through one. Only then does a
 * directory keep the time that it is given. */
bool root_write_links(struct inside *inside)
{
    const struct jail_run *run = &inside->message.run;
    return write_links(inside, &run->files) && write_links(inside, &run->inputs) &&
           make_dir(inside->disk_fd, "out") && stamp_links_and_dirs(inside, &run->files) &&
           stamp_links_and_dirs(inside, &run->inputs);
}
