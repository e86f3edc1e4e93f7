#include "helper/agent/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "core/os/packet.h"
#include "sandbox/wire/link.h"

enum { STREAM_COUNT = 3, FD_COUNT = 2 * STREAM_COUNT };

bool pump_insert(int relay, int *const ends[3])
{
    int fds[FD_COUNT] = {*ends[0], *ends[1], *ends[2], -1, -1, -1};
    const bool ok = stdio_pipes_open(ends, fds + STREAM_COUNT) &&
                    fds_send(relay, (struct iovec){&(char){0}, 1}, fds, FD_COUNT);
    for (size_t i = 0; i < FD_COUNT; i++)
        fd_close(&fds[i]);
    return ok;
}

void pump_finish(int relay, pid_t relay_pid)
{
    (void)send(relay, &(char){0}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    (void)kill(relay_pid, SIGCONT); /* on an older kernel, the program can have stopped it */
}

struct pipe_copy {
    int from;
    int to;
    struct bytes pending;
    char chunk[FRAME_CHUNK_BYTES];
};

/* Returns whether anything moved. */
static bool move(struct pipe_copy *stream, bool is_finishing)
{
    if (stream->from < 0)
        return false;
    struct bytes *pending = &stream->pending;
    const bool writes = pending->len > 0;
    const ssize_t count = writes ? write(stream->to, pending->data, pending->len)
                                 : read(stream->from, stream->chunk, sizeof stream->chunk);
    if (count > 0) {
        *pending = writes ? (struct bytes){pending->data + count, pending->len - (size_t)count}
                          : (struct bytes){stream->chunk, (size_t)count};
    } else if (count == 0 || errno != EAGAIN || (is_finishing && !writes)) {
        fd_close(&stream->from);
        fd_close(&stream->to);
    }
    return count > 0;
}

bool pump_run(int server)
{
    char order;
    struct passed_fds passed;
    AUTO_FD int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0 || !wake_on_change(epoll, server))
        return false;
    if (fds_receive(server, (struct iovec){&order, 1}, 0, &passed) <= 0)
        return true;
    const int *fds = passed.items;
    errno = EMFILE;
    for (size_t i = 0; i < FD_COUNT; i++)
        if (i >= passed.count || fcntl(fds[i], F_SETFL, O_NONBLOCK) != 0 ||
            !wake_on_change(epoll, fds[i]))
            return false;

    struct pipe_copy streams[] = {{fds[3], fds[0]}, {fds[1], fds[4]}, {fds[2], fds[5]}};
    for (bool is_finishing = false;;) {
        const ssize_t count = recv(server, &order, 1, MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            return true;
        is_finishing |= count > 0;
        bool has_moved = false;
        for (size_t i = 0; i < LEN(streams); i++)
            has_moved |= move(&streams[i], is_finishing);
        if (!has_moved)
            await_change(epoll, INT64_MAX);
    }
}
