#include "exec/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/outlet.h"
#include "cli/tool.h"

bool result_file_open(struct pool *pool, const char *path, int *fd, struct error *err)
{
    *fd = fd_keep(pool, open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0666));
    return *fd >= 0 || fail_errno(err, REASON_BAD_INPUT, "--result: cannot write to %s", path);
}

bool result_file_add(int fd, const json_t *result)
{
    if (fd < 0 || !doc_is(result, "result"))
        return true;
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, result);
    if (outlet_write_all(fd, buf_bytes(&line)))
        return true;
    tool_say("--result: cannot write the result: %s", strerror(errno));
    return false;
}
