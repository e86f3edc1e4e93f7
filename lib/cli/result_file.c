#include "cli/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cli/tool.h"
#include "core/os/fd.h"
#include "core/os/sink.h"

bool result_file_open(struct pool *pool, const char *path, int *fd, struct error *err)
{
    *fd = fd_keep(pool, open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0666));
    return *fd >= 0 || fail_errno(err, REASON_BAD_INPUT, "--result: cannot write to %s", path);
}

static bool write_piece(void *fd, struct bytes piece)
{
    return sink_write_all(*(const int *)fd, piece);
}

bool result_file_add(int fd, const json_t *result)
{
    if (fd < 0 || !doc_is(result, "result"))
        return true;
    if (doc_write_line(&(struct doc_sink){write_piece, &fd}, result))
        return true;
    tool_say("--result: cannot write the result: %s", strerror(errno));
    return false;
}
