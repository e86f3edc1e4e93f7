#include "helper/agent/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "core/os/gvisor.h"
#include "core/os/packet.h"
#include "helper/agent/agent.h"

enum { WAIT_MS = 30000, RETRY_MS = 5, STREAM_COUNT = 3, FD_COUNT = 2 * STREAM_COUNT };
/* A new node runs pods for up to a minute before an exec can reach them. */
enum { RUNNER_WAIT_MS = 300000 };

/* Abstract, so that it needs no writable place. */
static const struct sockaddr_un address = {AF_UNIX, "\0sbx-agent"};

/* gVisor answers SO_PEERCRED with the caller's own, so there each side sends a byte, to which the
 * kernel adds the sender's. */
static bool exchange_credentials(int socket, struct ucred *peer)
{
    union {
        struct cmsghdr head;
        char room[CMSG_SPACE(sizeof *peer)];
    } control;
    struct iovec byte = {&(char){0}, 1};
    struct msghdr message = {.msg_iov = &byte,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) != 0 ||
        send(socket, byte.iov_base, 1, MSG_NOSIGNAL) != 1 ||
        poll(&(struct pollfd){socket, POLLIN}, 1, WAIT_MS) != 1 ||
        recvmsg(socket, &message, MSG_CMSG_CLOEXEC) != 1 || !CMSG_FIRSTHDR(&message) ||
        control.head.cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(peer, CMSG_DATA(&control.head), sizeof *peer);
    return setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){0}, sizeof(int)) == 0;
}

/* Both sides ask, once. 0 for a stranger, such as a process of another container, which shares the
 * socket's name. */
static pid_t peer_of(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    const bool is_known = kernel_is_gvisor()
                              ? exchange_credentials(socket, &peer)
                              : getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return is_known && peer.uid == getuid() ? peer.pid : 0;
}

bool is_told_to_terminate(int signals)
{
    /* Only the kernel writes SI_USER, and it gives no pid for a sender outside the pod. */
    bool is_told = false;
    struct signalfd_siginfo info[4];
    const ssize_t size = read(signals, info, sizeof info);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *info; i++)
        is_told |= info[i].ssi_signo == SIGTERM && info[i].ssi_code == SI_USER && !info[i].ssi_pid;
    return is_told;
}

static bool receive_stream(int listener, struct agent_relay *out, struct link *link)
{
    AUTO_FD int relay = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct passed_fds stream;
    if (relay < 0 || !(out->pid = peer_of(relay)) ||
        poll(&(struct pollfd){relay, POLLIN}, 1, WAIT_MS) != 1 ||
        fds_receive(relay, (struct iovec){&(char){0}, 1}, 0, &stream) != 1 || stream.count != 2)
        return false;
    out->socket = fd_take(&relay);
    *link = link_new(stream.items[0], stream.items[1]);
    return fcntl(link->from, F_SETFL, O_NONBLOCK) == 0 && fcntl(link->to, F_SETFL, O_NONBLOCK) == 0;
}

bool relay_await(int signals, struct agent_relay *out, struct link *link, struct error *err)
{
    AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot listen for the relay");

    for (const int64_t deadline_ms = steady_ms() + RUNNER_WAIT_MS; steady_ms() < deadline_ms;) {
        struct pollfd fds[] = {{listener, POLLIN}, {signals, POLLIN}};
        (void)poll(fds, LEN(fds), poll_timeout_until(deadline_ms));
        if (is_told_to_terminate(signals))
            return fail(err, REASON_CANCELLED, "stopped before sbx-pod came");
        if (receive_stream(listener, out, link))
            return true;
    }
    return fail(err, REASON_RUNNER_LOST, "sbx-pod did not come within %d s", RUNNER_WAIT_MS / 1000);
}

bool relay_insert(const struct agent_relay *relay, int *const ends[3])
{
    int fds[FD_COUNT] = {*ends[0], *ends[1], *ends[2], -1, -1, -1};
    const bool ok = stdio_pipes_open(ends, fds + STREAM_COUNT) &&
                    fds_send(relay->socket, (struct iovec){&(char){0}, 1}, fds, FD_COUNT);
    for (size_t i = 0; i < FD_COUNT; i++)
        fd_close(&fds[i]);
    return ok;
}

void relay_finish(const struct agent_relay *relay)
{
    (void)send(relay->socket, &(char){0}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    (void)kill(relay->pid, SIGCONT); /* on an older kernel, the program can have stopped it */
}

/* The rest runs in the relay. */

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

/* Returns when the server has gone, or false with errno set. */
static bool copy_pipes(int server)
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

/* The container can be running a moment before its first process listens. */
static bool reach_server(int socket)
{
    const int64_t deadline_ms = steady_ms() + WIRE_SILENCE_MS / 2;
    while (connect(socket, (const struct sockaddr *)&address, sizeof address) != 0) {
        if (errno != ECONNREFUSED || steady_ms() >= deadline_ms)
            return false;
        (void)poll(NULL, 0, RETRY_MS);
    }
    const bool is_server = peer_of(socket) == 1;
    errno = EPERM;
    return is_server;
}

bool agent_relay(struct error *err)
{
    sigset_t all;
    sigfillset(&all);
    const int stream[] = {STDIN_FILENO, STDOUT_FILENO};
    AUTO_FD int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0 || prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) != 0 ||
        sigprocmask(SIG_SETMASK, &all, NULL) != 0 || !reach_server(server) ||
        !fds_send(server, (struct iovec){&(char){0}, 1}, stream, LEN(stream)))
        return fail_errno(err, REASON_ISOLATION, "cannot reach the pod's first process");
    return copy_pipes(server) ||
           fail_errno(err, REASON_ISOLATION, "cannot take the program's pipes");
}
