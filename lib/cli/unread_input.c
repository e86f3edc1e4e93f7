#include "cli/unread_input.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/os/fd.h"

static bool is_same_file(int dir, const char *name, const struct stat *file)
{
    struct stat other;
    return fstatat(dir, name, &other, 0) == 0 && stat_is_same_file(&other, file);
}

/* In `sbx-run --raw <(sbx-contract ...)` the input is the runner's. Shells keep such a pipe above
 * the descriptors that a script can name. */
static bool is_process_substitution(DIR *parents)
{
    enum { FIRST_SHELL_FD = 10 };
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISFIFO(output.st_mode))
        return false;
    for (const char *name; (name = dir_next(parents));)
        if (strtol(name, NULL, 10) >= FIRST_SHELL_FD && is_same_file(dirfd(parents), name, &output))
            return true;
    return false;
}

bool stdin_has_unread_input(void)
{
    struct stat input;
    int count = 0;
    if (fstat(STDIN_FILENO, &input) != 0 || S_ISCHR(input.st_mode) ||
        ioctl(STDIN_FILENO, FIONREAD, &count) != 0)
        return false;
    struct pollfd end = {STDIN_FILENO, POLLIN, 0};
    const bool may_come =
        S_ISFIFO(input.st_mode) && poll(&end, 1, 0) >= 0 && end.revents != POLLHUP;
    if (count <= 0 && !may_come)
        return false;

    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/fd", getppid());
    AUTO_DIR DIR *parents = dir_open_at(AT_FDCWD, path);
    if (!parents)
        return count > 0;
    /* A pipe that is still empty counts only if it was made for this command. */
    return !is_same_file(dirfd(parents), "0", &input) ||
           (count > 0 && !is_process_substitution(parents));
}
