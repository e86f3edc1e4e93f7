#include "backend/kube/exec.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "backend/kube/resource.h"
#include "backend/kube/websocket.h"
#include "core/base/clock.h"
#include "core/os/fd.h"

enum { STDIN_MESSAGE_MAX = 32 * 1024, PINGS_PER_SILENCE = 3 };
enum { CALLER_END, THREAD_END };

struct kube_exec {
    struct kube *kube;
    struct kube_wait wait;
    struct kube_thread thread;
    int ends[2];
    struct kube_exec_outcome outcome;
    atomic_bool has_outcome;

    /* These are the thread's. */
    struct websocket socket;
    struct exec_channels channels;
    int64_t pinged_ms;
    bool has_stdin_ended;
};

static bool frame_stdin(struct kube_exec *exec)
{
    static const char end_of_stdin[] = {(char)CHANNEL_CLOSE, CHANNEL_STDIN};
    char message[STDIN_MESSAGE_MAX];
    message[0] = CHANNEL_STDIN;
    ssize_t count = recv(exec->ends[THREAD_END], message + 1, sizeof message - 1, 0);
    if (count < 0 && errno == EAGAIN)
        return false;
    exec->has_stdin_ended = count <= 0;
    if (count > 0)
        channels_send(&exec->channels, WSLAY_BINARY_FRAME,
                      (struct bytes){message, 1 + (size_t)count});
    else if (exec->socket.can_end_stdin)
        channels_send(&exec->channels, WSLAY_BINARY_FRAME,
                      (struct bytes){end_of_stdin, sizeof end_of_stdin});
    return true;
}

static int64_t next_ping_ms(const struct kube_exec *exec)
{
    return MAX(exec->socket.heard_ms, exec->pinged_ms) + exec->kube->silence_ms / PINGS_PER_SILENCE;
}

/* These three return whether they got anywhere. */

static bool carry_up(struct kube_exec *exec)
{
    websocket_send(&exec->socket);
    if (exec->socket.output.len > 0)
        return false;
    channels_flush(&exec->channels);
    if (steady_ms() >= next_ping_ms(exec)) {
        channels_send(&exec->channels, WSLAY_PING, bytes_of(""));
        exec->pinged_ms = steady_ms();
    }
    return exec->socket.output.len > 0 || (!exec->has_stdin_ended && frame_stdin(exec));
}

static bool deliver(struct kube_exec *exec)
{
    struct buf *bytes = &exec->channels.stdout_bytes;
    ssize_t count = send(exec->ends[THREAD_END], bytes->data, bytes->len, MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN)
        return false;
    buf_drop_front(bytes, count < 0 ? bytes->len : (size_t)count);
    return true;
}

/* While the caller lags nothing is read. That slows the command, and does not count as silence. */
static bool carry_down(struct kube_exec *exec)
{
    if (exec->channels.stdout_bytes.len == 0)
        return websocket_receive(&exec->socket);
    exec->socket.heard_ms = steady_ms();
    return deliver(exec);
}

static void await_either(const struct kube_exec *exec)
{
    bool is_delivering = exec->channels.stdout_bytes.len > 0;
    bool is_sending = exec->socket.output.len > 0;
    bool wants_stdin = !is_sending && !exec->has_stdin_ended;
    struct pollfd fds[] = {
        {exec->socket.fd, (short)((is_delivering ? 0 : POLLIN) | (is_sending ? POLLOUT : 0)), 0},
        {exec->ends[THREAD_END],
         (short)((wants_stdin ? POLLIN : 0) | (is_delivering ? POLLOUT : 0)), 0},
    };
    for (size_t i = 0; i < LEN(fds); i++)
        if (!fds[i].events) /* or a hang-up would wake us for ever */
            fds[i].fd = -1;
    wait_poll(&exec->thread.until_stopped, fds, LEN(fds),
              is_sending ? exec->socket.heard_ms + exec->kube->silence_ms : next_ping_ms(exec));
}

/* Until the connection ends, which is an error unless a status says otherwise. */
static void carry(struct kube_exec *exec, struct error *err)
{
    struct websocket *socket = &exec->socket;
    while (wait_may_continue(&exec->thread.until_stopped, err) &&
           channels_receive(&exec->channels, buf_bytes(&socket->input), err)) {
        buf_resize(&socket->input, 0);
        if (socket->has_ended) {
            error_set(err, REASON_CLUSTER_UNREACHABLE, EXEC_ENDED_EARLY);
            break;
        }
        bool is_moving = carry_down(exec);
        if (steady_ms() >= socket->heard_ms + exec->kube->silence_ms &&
            !fail_silent(exec->kube, err))
            break;
        if (!carry_up(exec) && !is_moving)
            await_either(exec);
    }
    blame_server(exec->kube, err);
}

static void deliver_rest(struct kube_exec *exec)
{
    const struct kube_wait *wait = &exec->thread.until_stopped;
    struct error stopped;
    while (exec->channels.stdout_bytes.len > 0 && wait_may_continue(wait, &stopped))
        if (!deliver(exec))
            wait_poll(wait, &(struct pollfd){exec->ends[THREAD_END], POLLOUT, 0}, 1, INT64_MAX);
}

static void *run(void *argument)
{
    struct kube_exec *exec = argument;
    exec->wait.stop_fd = &exec->thread.base.stop_fd;
    channels_init(&exec->channels, &exec->socket.output);
    if (websocket_open(&exec->socket, &exec->outcome)) {
        carry(exec, &exec->outcome.error);
        channels_conclude(&exec->channels, &exec->outcome);
    }
    websocket_close(&exec->socket);
    (void)shutdown(exec->ends[THREAD_END], SHUT_RD); /* for a caller that only writes */
    deliver_rest(exec);
    channels_free(&exec->channels);
    exec->has_outcome = true;
    (void)shutdown(exec->ends[THREAD_END], SHUT_WR); /* a close with stdin unread is a reset */
    return NULL;
}

static bool add_exec_path(struct buf *path, const struct kube_command *command, struct error *err)
{
    if (!kube_add_path(path, &(struct kube_ref){KUBE_POD, command->namespace, command->pod}, err))
        return false;
    buf_add_text(path, "/exec?stdin=true&stdout=true&stderr=true");
    kube_add_parameter(path, "container", command->container);
    for (size_t i = 0; i < command->argv.count; i++)
        kube_add_parameter(path, "command", command->argv.items[i]);
    return true;
}

struct kube_exec *kube_exec_start(struct kube *kube, struct kube_wait wait,
                                  const struct kube_command *command, struct error *err)
{
    struct kube_exec *exec = must_malloc(sizeof *exec);
    *exec = (struct kube_exec){.kube = kube, .wait = wait, .ends = {-1, -1}};
    exec->socket.call = (struct kube_call){kube, &exec->wait};
    bool ok =
        add_exec_path(&exec->socket.call.path, command, err) &&
        (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, exec->ends) == 0 ||
         fail_errno(err, REASON_ISOLATION, "cannot make a socket pair")) &&
        kube_thread_start(&exec->thread, run, exec, err);
    if (!ok)
        kube_exec_close(&exec);
    return exec;
}

int kube_exec_fd(const struct kube_exec *exec)
{
    return exec->ends[CALLER_END];
}

const struct kube_exec_outcome *kube_exec_outcome(const struct kube_exec *exec)
{
    return exec->has_outcome ? &exec->outcome : NULL;
}

void kube_exec_close(struct kube_exec **exec)
{
    if (!*exec)
        return;
    stoppable_thread_stop(&(*exec)->thread.base);
    fd_close(&(*exec)->ends[CALLER_END]);
    fd_close(&(*exec)->ends[THREAD_END]);
    websocket_close(&(*exec)->socket); /* if the thread never started */
    free(*exec);
    *exec = NULL;
}
