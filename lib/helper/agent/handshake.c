#include "helper/agent/handshake.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "helper/agent/agent.h"
#include "helper/agent/pump.h"
#include "sandbox/wire/frames.h"

enum { WAIT_MS = 30000, RETRY_MS = 5 };

/* Abstract, so that it needs no writable place. */
static const struct sockaddr_un address = {AF_UNIX, "\0sbx-agent"};

/* 0 for a stranger, such as a process of another container, which shares the socket's name. */
static pid_t peer_of(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    bool is_known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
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

static bool receive_stream(int listener, struct handshake *out)
{
    AUTO_FD int relay = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct passed_fds stream;
    if (relay < 0 || !peer_of(relay) || poll(&(struct pollfd){relay, POLLIN}, 1, WAIT_MS) != 1 ||
        fds_receive(relay, (struct iovec){&(char){0}, 1}, 0, &stream) != 1 || stream.count != 2)
        return false;
    *out = (struct handshake){stream.items[0], stream.items[1], .relay_pid = peer_of(relay)};
    out->relay = fd_take(&relay);
    return fcntl(out->from, F_SETFL, O_NONBLOCK) == 0 && fcntl(out->to, F_SETFL, O_NONBLOCK) == 0;
}

bool handshake_await(int signals, struct handshake *out, struct error *err)
{
    AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot listen for the relay");

    for (const int64_t deadline_ms = steady_ms() + WAIT_MS; steady_ms() < deadline_ms;) {
        struct pollfd fds[] = {{listener, POLLIN}, {signals, POLLIN}};
        (void)poll(fds, LEN(fds), poll_timeout_until(deadline_ms));
        if (is_told_to_terminate(signals))
            return fail(err, REASON_CANCELLED, "stopped before sbx-pod came");
        if (receive_stream(listener, out))
            return true;
    }
    return fail(err, REASON_RUNNER_LOST, "sbx-pod did not come within %d s", WAIT_MS / 1000);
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
    errno = EPERM;
    return peer_of(socket) == 1;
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
    return pump_run(server) || fail_errno(err, REASON_ISOLATION, "cannot take the program's pipes");
}
