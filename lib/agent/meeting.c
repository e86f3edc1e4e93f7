#include "agent/meeting.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/clock.h"
#include "base/fd.h"
#include "wire/frames.h"

enum { PATIENCE_MS = 30000, RETRY_MS = 5 };

/* Abstract, so that it needs no writable place. */
static const struct sockaddr_un address = {AF_UNIX, "\0sbx-agent"};

/* One message, which carries two descriptors. */
struct handover {
    char byte;
    struct iovec body;
    struct msghdr message;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(2 * sizeof(int))];
};

static const struct cmsghdr rights_header = {
    .cmsg_len = CMSG_LEN(2 * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};

static struct msghdr *handover_message(struct handover *handover)
{
    handover->body = (struct iovec){&handover->byte, 1};
    handover->message = (struct msghdr){.msg_iov = &handover->body,
                                        .msg_iovlen = 1,
                                        .msg_control = handover->rights,
                                        .msg_controllen = sizeof handover->rights};
    return &handover->message;
}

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

static bool receive_stream(int listener, struct meeting *out)
{
    AUTO_FD int relay = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct handover handover = {0};
    if (relay < 0 || !peer_of(relay) ||
        poll(&(struct pollfd){relay, POLLIN}, 1, PATIENCE_MS) != 1 ||
        recvmsg(relay, handover_message(&handover), MSG_CMSG_CLOEXEC) != 1 ||
        memcmp(handover.rights, &rights_header, sizeof rights_header) != 0)
        return false;
    int fds[2];
    memcpy(fds, handover.rights + CMSG_LEN(0), sizeof fds);
    *out = (struct meeting){fds[0], fds[1], .relay_pid = peer_of(relay)};
    out->relay = fd_take(&relay);
    return fcntl(out->from, F_SETFL, O_NONBLOCK) == 0 && fcntl(out->to, F_SETFL, O_NONBLOCK) == 0;
}

bool meeting_await(int signals, struct meeting *out, struct error *err)
{
    AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot listen for the relay");

    for (const int64_t deadline_ms = steady_ms() + PATIENCE_MS; steady_ms() < deadline_ms;) {
        struct pollfd fds[] = {{listener, POLLIN}, {signals, POLLIN}};
        (void)poll(fds, LEN(fds), poll_timeout_until(deadline_ms));
        if (is_told_to_terminate(signals))
            return fail(err, REASON_CANCELLED, "stopped before sbx-pod came");
        if (receive_stream(listener, out))
            return true;
    }
    return fail(err, REASON_RUNNER_LOST, "sbx-pod did not come within %d s", PATIENCE_MS / 1000);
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
    struct handover handover = {0};
    memcpy(handover.rights, &rights_header, sizeof rights_header);
    memcpy(handover.rights + CMSG_LEN(0), (const int[]){STDIN_FILENO, STDOUT_FILENO},
           2 * sizeof(int));

    AUTO_FD int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0 || prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) != 0 ||
        sigprocmask(SIG_SETMASK, &all, NULL) != 0 || !reach_server(server) ||
        sendmsg(server, handover_message(&handover), MSG_NOSIGNAL) != 1)
        return fail_errno(err, REASON_ISOLATION, "cannot reach the pod's first process");
    (void)!read(server, &handover.byte, 1);
    return true;
}
