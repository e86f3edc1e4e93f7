#include "run/supervise/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/list.h"

struct peek peek_start(int from, int to)
{
    const int pipe_bytes = fcntl(to, F_GETPIPE_SZ);
    return (struct peek){fcntl(from, F_GETPIPE_SZ) > 0 && fcntl(to, F_SETPIPE_SZ, 1) > 0,
                         .pipe_bytes = pipe_bytes};
}

void peek_copy(struct peek *peek, int from, int to)
{
    const ssize_t count = tee(from, to, PIPE_BUF, SPLICE_F_NONBLOCK);
    if (count > 0)
        peek->copied = (size_t)count;
    else if (count == 0 || (errno != EAGAIN && errno != EINTR))
        (void)peek_finish(peek, from, to);
}

bool peek_finish(struct peek *peek, int from, int to)
{
    int unread = 0;
    (void)ioctl(to, FIONREAD, &unread);
    const size_t taken = peek->copied - MIN((size_t)unread, peek->copied);
    char discarded[PIPE_BUF];
    if (taken > 0 && poll(&(struct pollfd){from, POLLIN}, 1, 0) > 0)
        (void)!read(from, discarded, taken);
    (void)fcntl(to, F_SETPIPE_SZ, peek->pipe_bytes);
    *peek = (struct peek){0};
    return unread == 0;
}
