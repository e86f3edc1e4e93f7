#include "core/os/file_load.h"

#include <errno.h>
#include <fcntl.h>

#include "core/base/units.h"
#include "core/os/fd.h"

bool file_load(const char *what, const char *path, int64_t max, struct buf *out, struct error *err)
{
    if (file_read(AT_FDCWD, path, (size_t)max, out))
        return true;
    if (errno != EFBIG)
        return fail_errno(err, REASON_BAD_INPUT, "cannot read %s %s", what, path);
    return fail(err, REASON_BAD_INPUT, "cannot read %s %s: larger than the limit of %s", what, path,
                quantity_format(max, UNIT_BYTES).text);
}
