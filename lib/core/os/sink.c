#include "core/os/sink.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/os/cancel.h"

enum { WAIT_MS = 500 };

static bool has_room(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){fd, POLLOUT, 0}, 1, timeout_ms) > 0;
}

ssize_t sink_write_some(int fd, struct bytes data)
{
    struct stat info;
    bool is_file = data.len > PIPE_BUF && fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
    /* poll(2) promises room for only this much. */
    size_t piece = is_file ? data.len : PIPE_BUF;

    size_t done = 0;
    while (done < data.len && has_room(fd, 0)) {
        ssize_t count = write(fd, data.data + done, MIN(piece, data.len - done));
        if (count < 0 && errno != EINTR && errno != EAGAIN)
            return -1;
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

bool sink_write_all(int fd, struct bytes data)
{
    for (;;) {
        ssize_t count = sink_write_some(fd, data);
        if (count < 0)
            return false;
        data = (struct bytes){data.data + count, data.len - (size_t)count};
        if (data.len == 0)
            return true;
        bool was_cancelled = cancel_cause() != 0;
        if (!has_room(fd, WAIT_MS) && was_cancelled) {
            errno = ECANCELED;
            return false;
        }
    }
}
