#include "backend/kube/exec.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "backend/kube/request.h"
#include "backend/kube/resource.h"
#include "backend/kube/upgrade.h"
#include "core/base/clock.h"
#include "core/os/fd.h"

enum { STDIN_MESSAGE_MAX = 32 * 1024, PINGS_PER_SILENCE = 3 };
enum { CALLER_END, PUMP_END };

struct kube_exec {
    struct kube *kube;
    struct kube_wait wait;
    struct buf path;
    struct kube_thread thread;
    int ends[2];
    struct kube_exec_outcome outcome;
    atomic_bool has_outcome;
};

struct pump {
    struct upgrade upgrade;
    struct exec_channels channels;
    int caller;
    int64_t silence_ms;
    int64_t pinged_ms;
    bool has_stdin_ended;
};

static bool frame_stdin(struct pump *pump)
{
    static const char end_of_stdin[] = {(char)CHANNEL_CLOSE, CHANNEL_STDIN};
    char message[STDIN_MESSAGE_MAX];
    message[0] = CHANNEL_STDIN;
    ssize_t count = recv(pump->caller, message + 1, sizeof message - 1, 0);
    if (count < 0 && errno == EAGAIN)
        return false;
    pump->has_stdin_ended = count <= 0;
    if (count > 0)
        websocket_add_frame(&pump->upgrade.output, OPCODE_BINARY,
                            (struct bytes){message, 1 + (size_t)count});
    else if (pump->upgrade.can_end_stdin)
        websocket_add_frame(&pump->upgrade.output, OPCODE_BINARY,
                            (struct bytes){end_of_stdin, sizeof end_of_stdin});
    return true;
}

static int64_t next_ping_ms(const struct pump *pump)
{
    return MAX(pump->upgrade.heard_ms, pump->pinged_ms) + pump->silence_ms / PINGS_PER_SILENCE;
}

/* These three return whether they got anywhere. */

static bool carry_up(struct pump *pump)
{
    struct upgrade *upgrade = &pump->upgrade;
    struct buf *pong = &pump->channels.pong;
    upgrade_send(upgrade);
    if (upgrade->output.len > 0)
        return false;
    if (pong->len > 0) {
        buf_add(&upgrade->output, pong->data, pong->len);
        buf_free(pong);
        return true;
    }
    if (steady_ms() >= next_ping_ms(pump)) {
        websocket_add_frame(&upgrade->output, OPCODE_PING, bytes_of(""));
        pump->pinged_ms = steady_ms();
        return true;
    }
    return !pump->has_stdin_ended && frame_stdin(pump);
}

static bool deliver(struct pump *pump)
{
    struct buf *bytes = &pump->channels.stdout_bytes;
    ssize_t count = send(pump->caller, bytes->data, bytes->len, MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN)
        return false;
    buf_drop_front(bytes, count < 0 ? bytes->len : (size_t)count);
    return true;
}

/* While the caller lags nothing is read, which slows the command and is no silence of the server.
 */
static bool carry_down(struct pump *pump)
{
    if (pump->channels.stdout_bytes.len == 0)
        return upgrade_receive(&pump->upgrade, &pump->channels.input);
    pump->upgrade.heard_ms = steady_ms();
    return deliver(pump);
}

static void await_either(const struct pump *pump, const struct kube_wait *wait)
{
    bool is_delivering = pump->channels.stdout_bytes.len > 0;
    bool is_sending = pump->upgrade.output.len > 0;
    bool wants_stdin = !is_sending && !pump->has_stdin_ended;
    struct pollfd fds[] = {
        {pump->upgrade.fd, (short)((is_delivering ? 0 : POLLIN) | (is_sending ? POLLOUT : 0)), 0},
        {pump->caller, (short)((wants_stdin ? POLLIN : 0) | (is_delivering ? POLLOUT : 0)), 0},
    };
    for (size_t i = 0; i < LEN(fds); i++)
        if (!fds[i].events) /* or a hang-up would wake us for ever */
            fds[i].fd = -1;
    wait_poll(wait, fds, LEN(fds),
              is_sending ? pump->upgrade.heard_ms + pump->silence_ms : next_ping_ms(pump));
}

/* Until the connection ends, which is an error unless a status says otherwise. */
static void carry(struct pump *pump, const struct kube_wait *wait, struct error *err)
{
    const struct kube *kube = pump->upgrade.transfer.kube;
    while (wait_may_continue(wait, err) && channels_receive(&pump->channels, err)) {
        if (pump->channels.is_closed || pump->upgrade.has_ended) {
            error_set(err, REASON_CLUSTER_UNREACHABLE,
                      "the connection ended before the command did");
            break;
        }
        bool is_moving = carry_down(pump);
        if (steady_ms() >= pump->upgrade.heard_ms + pump->silence_ms && !fail_silent(kube, err))
            break;
        if (!carry_up(pump) && !is_moving)
            await_either(pump, wait);
    }
    blame_server(kube, err);
}

static void deliver_rest(struct pump *pump, const struct kube_wait *wait)
{
    struct error stopped;
    while (pump->channels.stdout_bytes.len > 0 && wait_may_continue(wait, &stopped))
        if (!deliver(pump))
            wait_poll(wait, &(struct pollfd){pump->caller, POLLOUT, 0}, 1, INT64_MAX);
}

static void *run(void *argument)
{
    struct kube_exec *exec = argument;
    struct pump pump = {.caller = exec->ends[PUMP_END], .silence_ms = exec->kube->silence_ms};
    const struct kube_wait *connected = &exec->thread.until_stopped;
    exec->wait.stop_fd = connected->stop_fd;
    if (upgrade_open(&pump.upgrade, exec->kube, &exec->wait, exec->path.data, &pump.channels.input,
                     &exec->outcome)) {
        carry(&pump, connected, &exec->outcome.error);
        channels_conclude(&pump.channels, &exec->outcome);
    }
    upgrade_close(&pump.upgrade);
    (void)shutdown(pump.caller, SHUT_RD); /* a caller that only writes learns of the end too */
    deliver_rest(&pump, connected);
    channels_free(&pump.channels);
    exec->has_outcome = true;
    (void)shutdown(pump.caller, SHUT_WR); /* closing it with stdin unread would be a reset */
    return NULL;
}

static bool add_exec_path(struct buf *path, const struct kube_command *command, struct error *err)
{
    struct kube_ref pod = {KUBE_POD, command->namespace, command->pod ? command->pod : ""};
    if (!kube_add_path(path, &pod, err))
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
    bool ok =
        add_exec_path(&exec->path, command, err) &&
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
    kube_thread_stop(&(*exec)->thread);
    fd_close(&(*exec)->ends[CALLER_END]);
    fd_close(&(*exec)->ends[PUMP_END]);
    buf_free(&(*exec)->path);
    free(*exec);
    *exec = NULL;
}
