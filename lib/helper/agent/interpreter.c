#include "helper/agent/interpreter.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "helper/agent/meter.h"
#include "sandbox/jail/preload/pod/protocol.h"
#include "sandbox/jail/run_message.h"

/* The agent sends no heartbeat during either wait, so together they stay below WIRE_SILENCE_MS. */
enum { ANSWER_MS = 3000, DEATH_MS = 3000, POLL_MS = 2 };

static bool open_stdio(struct interpreter *interpreter, int epoll, int stdio[3])
{
    AUTO_FD int unused = -1;
    int *const ends[] = {&unused, &interpreter->outputs[0], &interpreter->outputs[1]};
    if (!stdio_pipes_open(ends, stdio))
        return false;
    fd_close(&stdio[0]);
    return packet_pair_open(&interpreter->socket, &stdio[0]) &&
           wake_on_change(epoll, interpreter->socket) && wake_on_change(epoll, *ends[1]) &&
           wake_on_change(epoll, *ends[2]);
}

bool interpreter_start(struct interpreter *interpreter, struct agent_child *child,
                       const struct delivery *delivery, const struct wire_start *limits, int epoll,
                       struct jail_report *failure)
{
    struct jail_run run = {delivery->argv, delivery->env};
    *interpreter = (struct interpreter){.limits = *limits,
                                        .deadline_ms = steady_ms() + limits->run_ms,
                                        .oom_kills = meter_count_oom_kills()};
    if (!open_stdio(interpreter, epoll, run.stdio)) {
        *failure = (struct jail_report){JAIL_FAILED, "make pipes", .error = errno};
        return false;
    }
    child->guards_inputs = true;
    if (!child_start(child, &run, limits, epoll, failure))
        return false;
    interpreter->state = INTERPRETER_IMPORTING;
    return true;
}

static void keep_last_line(struct interpreter *interpreter, struct bytes text)
{
    for (const char *c = text.data; c < text.data + text.len; c++) {
        if (*c != '\n' && interpreter->is_line_over)
            interpreter->line_len = 0;
        interpreter->is_line_over = *c == '\n';
        if (*c != '\n' && interpreter->line_len < sizeof interpreter->last_line)
            interpreter->last_line[interpreter->line_len++] = *c;
    }
}

/* False once there has been too much. */
static bool drain_output(struct interpreter *interpreter, size_t which)
{
    char chunk[4096];
    for (ssize_t len; (len = read(interpreter->outputs[which], chunk, sizeof chunk)) > 0;) {
        interpreter->output_bytes += len;
        if (interpreter->output_bytes > WIRE_PRELOAD_OUTPUT_MAX)
            return false;
        if (which == 1)
            keep_last_line(interpreter, (struct bytes){chunk, (size_t)len});
    }
    return true;
}

static bool has_said(const struct interpreter *interpreter, enum preload_message what)
{
    char byte = 0;
    return recv(interpreter->socket, &byte, 1, MSG_DONTWAIT) == 1 && byte == (char)what;
}

enum preload_fault interpreter_watch(struct interpreter *interpreter, struct agent_child *child,
                                     int disk_fd, int64_t *next_ms)
{
    const int64_t monitor_ms = child_monitor(child);
    *next_ms = child_reap(child) ? 0 : monitor_ms;
    if (!drain_output(interpreter, 0) || !drain_output(interpreter, 1))
        return PRELOAD_TOO_MUCH_OUTPUT;
    if (child->has_ended)
        return meter_count_oom_kills() > interpreter->oom_kills ? PRELOAD_OUT_OF_MEMORY
                                                                : PRELOAD_ENDED;
    if (interpreter->state == INTERPRETER_WAITING)
        return PRELOAD_NO_FAULT;
    if (has_said(interpreter, PRELOAD_IMPORTED)) {
        interpreter->state = INTERPRETER_WAITING;
        /* The run's files are written as into a new workspace. */
        return dir_is_empty(disk_fd, ".") ? PRELOAD_NO_FAULT : PRELOAD_WROTE_WORKSPACE;
    }
    return steady_ms() < interpreter->deadline_ms ? PRELOAD_NO_FAULT : PRELOAD_TIMED_OUT;
}

/* Its filter and its resource limits cannot be changed. */
static bool has_same_lockdown(const struct wire_start *has, const struct wire_start *needs)
{
    return has->pids == needs->pids && has->open_files == needs->open_files &&
           has->has_ip_sockets == needs->has_ip_sockets;
}

bool interpreter_offer(struct interpreter *interpreter, struct agent_child *child,
                       const struct jail_run *run, const struct wire_start *limits)
{
    const int64_t deadline_ms = steady_ms() + ANSWER_MS;
    const int unused = run->stdio[0]; /* in place of what only an init needs */
    if (interpreter->state != INTERPRETER_WAITING ||
        !has_same_lockdown(&interpreter->limits, limits) ||
        !run_message_send(interpreter->socket, run, unused, deadline_ms))
        return false;
    struct pollfd answer = {interpreter->socket, POLLIN};
    while (poll(&answer, 1, POLL_MS) != 1 && steady_ms() < deadline_ms)
        (void)child_monitor(child); /* it may be waiting in a close(2) */
    return has_said(interpreter, PRELOAD_ACCEPTED);
}

static void close_all(struct interpreter *interpreter)
{
    fd_close(&interpreter->socket);
    fd_close(&interpreter->outputs[0]);
    fd_close(&interpreter->outputs[1]);
    interpreter->state = INTERPRETER_NONE;
}

void interpreter_release(struct interpreter *interpreter, struct agent_child *child,
                         struct jail_run *run)
{
    /* What the imports ran into is not the program's doing. */
    child->monitor =
        monitor_start(child->proc_fd, interpreter->limits.open_files, child->monitor.notifications);
    /* The program could hold the lock of any pipe that is closed later. */
    AUTO_FD int socket = fd_take(&interpreter->socket);
    close_all(interpreter);
    for (size_t i = 0; i < LEN(run->stdio); i++)
        fd_close(&run->stdio[i]);
    (void)send(socket, &(char){PRELOAD_GO}, 1, MSG_NOSIGNAL);
}

bool interpreter_discard(struct interpreter *interpreter, struct agent_child *child)
{
    if (interpreter->state == INTERPRETER_NONE)
        return true;
    for (const int64_t deadline_ms = steady_ms() + DEATH_MS; !child_sweep(child);) {
        errno = ETIME;
        if (steady_ms() >= deadline_ms)
            return false;
        (void)poll(NULL, 0, POLL_MS);
    }
    close_all(interpreter);
    child_forget(child);
    return true;
}
