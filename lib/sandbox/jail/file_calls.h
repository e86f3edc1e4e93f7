/* The system calls that change a file whatever its mode. In a pod, which cannot mount its inputs
 * read-only, the monitor hears of them. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>

enum { NO_ARGUMENT = -1 };

/* A call that names two files has two rows. */
static const struct file_call {
    int number;
    int error; /* as for a file that is mounted read-only; with EROFS, a last link is followed */
    int dir;   /* this and the next two are the positions of arguments */
    int path;
    int flags; /* which may have AT_SYMLINK_NOFOLLOW */
} file_calls[] = {
    {SYS_unlinkat, EBUSY, 0, 1, NO_ARGUMENT},
    {SYS_renameat, EBUSY, 0, 1, NO_ARGUMENT},
    {SYS_renameat, EBUSY, 2, 3, NO_ARGUMENT},
    {SYS_renameat2, EBUSY, 0, 1, NO_ARGUMENT},
    {SYS_renameat2, EBUSY, 2, 3, NO_ARGUMENT},
    {SYS_linkat, EXDEV, 0, 1, NO_ARGUMENT},
    {SYS_fchmod, EROFS, 0, NO_ARGUMENT, NO_ARGUMENT},
    {SYS_fchmodat, EROFS, 0, 1, NO_ARGUMENT},
    {SYS_fchown, EROFS, 0, NO_ARGUMENT, NO_ARGUMENT},
    {SYS_fchownat, EROFS, 0, 1, 4},
    {SYS_utimensat, EROFS, 0, 1, 3},
    {SYS_setxattr, EROFS, NO_ARGUMENT, 0, NO_ARGUMENT}, /* an ACL sets the mode */
    {SYS_lsetxattr, EROFS, NO_ARGUMENT, 0, NO_ARGUMENT},
    {SYS_fsetxattr, EROFS, 0, NO_ARGUMENT, NO_ARGUMENT},
#ifdef SYS_unlink
    {SYS_unlink, EBUSY, NO_ARGUMENT, 0, NO_ARGUMENT},
    {SYS_rename, EBUSY, NO_ARGUMENT, 0, NO_ARGUMENT},
    {SYS_rename, EBUSY, NO_ARGUMENT, 1, NO_ARGUMENT},
    {SYS_link, EXDEV, NO_ARGUMENT, 0, NO_ARGUMENT},
    {SYS_chmod, EROFS, NO_ARGUMENT, 0, NO_ARGUMENT},
    {SYS_chown, EROFS, NO_ARGUMENT, 0, NO_ARGUMENT},
#endif
};
