#include "core/os/file_load.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/base/units.h"
#include "core/os/fd.h"

static bool is_terminal_withheld;

void file_load_withhold_terminal(void)
{
    is_terminal_withheld = true;
}

bool file_load(const char *what, const char *path, int64_t max, struct buf *out, struct error *err)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && is_terminal_withheld && isatty(fd))
        errno = EACCES;
    else if (fd >= 0 && fd_read_all(fd, (size_t)max, out))
        return true;
    if (errno != EFBIG)
        return fail_errno(err, REASON_BAD_INPUT, "cannot read %s %s", what, path);
    return fail(err, REASON_BAD_INPUT, "cannot read %s %s: larger than the limit of %s", what, path,
                quantity_format(max, UNIT_BYTES).text);
}
