#include "contract/source/git_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "contract/source/refuse.h"
#include "core/base/units.h"
#include "core/os/fd.h"

bool git_spend(struct git_reader *reader, size_t bytes, const char *path, struct error *err)
{
    if (bytes > (size_t)GIT_TOTAL_BYTES_MAX - reader->spent)
        return refuse(err, path,
                      "git's ignore files and indexes exceed the limit of %s together; name a "
                      "smaller directory, or leave some out with --exclude",
                      quantity_format(GIT_TOTAL_BYTES_MAX, UNIT_BYTES).text);
    reader->spent += bytes;
    return true;
}

/* EACCES: git too goes on when the home directory is another user's. */
static bool means_absent(int cause)
{
    return cause == ENOENT || cause == ENOTDIR || cause == EACCES;
}

bool git_file_read(struct git_reader *reader, const char *path, enum git_links links, int64_t max,
                   struct buf *out, struct error *err)
{
    struct stat status;
    if (!path)
        return true;
    if (fstatat(AT_FDCWD, path, &status, links == SKIP_LINK ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return means_absent(errno) || refuse_errno(err, path, "cannot tell what git ignores");
    /* So no pipe, device or file of /proc is even opened. */
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return true;
    if (status.st_size > max)
        return refuse(err, path,
                      "larger than the limit of %s for this file of git's; make it smaller, or "
                      "copy the files out of the repository",
                      quantity_format(max, UNIT_BYTES).text);
    if (!git_spend(reader, (size_t)status.st_size, path, err))
        return false;
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || !fd_read_all(fd, (size_t)max, out))
        return refuse_errno(err, path, "cannot tell what git ignores");
    return true;
}
