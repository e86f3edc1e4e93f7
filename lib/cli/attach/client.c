#include "cli/attach/client.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/tool.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "core/os/sink.h"
#include "core/os/terminal.h"

struct client {
    struct pool *pool;
    const struct attach_request *request;
    int frames; /* a stream socket, and after that perhaps a file */
    int resizes;
    struct terminal terminal;
    struct buf inbox;
    struct buf unescaped[2]; /* the start of a character whose end has not come */
    bool wants_input;
    bool awaits_input_taken; /* or the sandbox could ask for input that is not meant for it */
    bool has_ended;
    const char *message;
    struct attach_outcome outcome;
};

static struct attach_size terminal_size(void)
{
    struct winsize size = {0};
    (void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct attach_size){size.ws_row, size.ws_col};
}

void client_plan_terminal(struct attach_request *request)
{
    const char *term = getenv("TERM");
    if (request->action != ACTION_COMMAND || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
        !terminal_is_in_foreground(STDIN_FILENO))
        return;
    request->term = term && is_word(term, "-+._") ? term : "dumb";
    request->size = terminal_size();
}

/* The runner has room for it, since input waits for its answer. */
static void send_frame(const struct client *client, enum attach_frame_type type,
                       struct bytes payload)
{
    AUTO_BUF struct buf frame = {0};
    attach_put(&frame, type, payload);
    (void)send(client->frames, frame.data, frame.len, MSG_NOSIGNAL);
}

static void end(struct client *client, int exit_code, const char *message)
{
    client->has_ended = true;
    client->outcome.exit_code = exit_code;
    client->message = message;
}

static void take_input(struct client *client)
{
    char data[ATTACH_PAYLOAD_MAX];
    const ssize_t count = client->request->term
                              ? terminal_read(&client->terminal, data, sizeof data)
                              : read(STDIN_FILENO, data, sizeof data);
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    client->wants_input = false;
    client->awaits_input_taken = count > 0;
    send_frame(client, count > 0 ? ATTACH_INPUT : ATTACH_INPUT_END,
               (struct bytes){data, (size_t)MAX(count, 0)});
    if (count <= 0 && client->request->term)
        cancel_raise(SIGHUP);
}

static void take_resize(const struct client *client)
{
    struct signalfd_siginfo info;
    (void)!read(client->resizes, &info, sizeof info);
    const struct attach_size size = terminal_size();
    send_frame(client, ATTACH_RESIZE, (struct bytes){(const char *)&size, sizeof size});
}

static void write_out(struct client *client, int fd, struct bytes data)
{
    if (sink_write_all(fd, data))
        return;
    if (errno == EPIPE || errno == ECANCELED)
        cancel_raise(CANCEL_OUTPUT_CLOSED);
    else
        end(client, ATTACH_EXIT_SBX,
            pool_printf(client->pool, "cannot pass on the output: %s", strerror(errno)));
}

/* A command with a pty may draw. Anything else has its control characters spelled out. */
static void show(struct client *client, int fd, struct bytes data, bool is_last)
{
    AUTO_BUF struct buf shown = {0};
    struct buf *unescaped = &client->unescaped[fd == STDERR_FILENO];
    if (!isatty(fd)) {
        write_out(client, fd, data);
        return;
    }
    if (client->request->term) {
        escape_filter_feed(&client->terminal.filter, data, &shown);
    } else {
        buf_add(unescaped, data.data, data.len);
        const size_t len = is_last ? unescaped->len : utf8_whole_len(buf_bytes(unescaped));
        text_add_escaped(&shown, (struct bytes){buf_text(unescaped), len}, KEEP_LINE_BREAKS);
        buf_drop_front(unescaped, len);
    }
    write_out(client, fd, buf_bytes(&shown));
}

/* Without a pty, a terminal's keys are left to the rest of the pipeline. */
static void begin(struct client *client, const char *caveat)
{
    if (*caveat && isatty(STDERR_FILENO))
        tool_say("%s", caveat);
    if (client->request->action != ACTION_COMMAND)
        return;
    client->wants_input =
        client->request->term ? terminal_enter_raw(&client->terminal) : !isatty(STDIN_FILENO);
    if (!client->wants_input)
        send_frame(client, ATTACH_INPUT_END, bytes_of(""));
}

static const char *text_of(const struct client *client, struct bytes payload, size_t skipped)
{
    return pool_strndup(client->pool, payload.data + skipped, payload.len - skipped);
}

static void take_frame(struct client *client, const struct attach_frame *frame)
{
    int32_t exit_code;
    client->outcome.is_answered = true;
    if (frame->type == ATTACH_STDOUT || frame->type == ATTACH_STDERR) {
        show(client, frame->type == ATTACH_STDOUT ? STDOUT_FILENO : STDERR_FILENO, frame->payload,
             false);
    } else if (frame->type == ATTACH_INPUT_TAKEN) {
        client->wants_input |= client->awaits_input_taken;
        client->awaits_input_taken = false;
    } else if (frame->type == ATTACH_ACCEPTED) {
        begin(client, text_of(client, frame->payload, 0));
    } else if (frame->type == ATTACH_NOTICE) {
        tool_say("%s", text_of(client, frame->payload, 0));
    } else if (frame->type == ATTACH_REDIRECT) {
        client->outcome.step_id = text_of(client, frame->payload, 0);
    } else if (frame->type == ATTACH_END && frame->payload.len >= sizeof exit_code) {
        memcpy(&exit_code, frame->payload.data, sizeof exit_code);
        end(client, exit_code, text_of(client, frame->payload, sizeof exit_code));
    } else {
        end(client, ATTACH_EXIT_SBX, "what came from the runner makes no sense");
    }
}

static void hear_runner(struct client *client, int control)
{
    struct buf *inbox = &client->inbox;
    const ssize_t count =
        read(client->frames, buf_reserve(inbox, ATTACH_PAYLOAD_MAX), ATTACH_PAYLOAD_MAX);
    if (count <= 0) {
        struct packet packet;
        fd_close(&client->frames);
        (void)packet_receive(control, MSG_DONTWAIT, &packet, &client->frames);
        if (client->frames < 0)
            end(client, ATTACH_EXIT_SBX,
                client->outcome.is_answered ? "the runner has gone" : NULL);
        return;
    }
    buf_resize(inbox, inbox->len + (size_t)count);
    struct bytes rest = buf_bytes(inbox);
    for (struct attach_frame frame; !client->has_ended && attach_take(&rest, &frame);)
        take_frame(client, &frame);
    buf_drop_front(inbox, inbox->len - rest.len);
}

static bool send_request(struct client *client, int control)
{
    AUTO_BUF struct buf packet = {0};
    int ends[2];
    attach_request_encode(client->request, &packet);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    client->frames = ends[0];
    AUTO_FD int far_end = ends[1];
    (void)packet_send(control, ATTACH_PACKET_REQUEST, buf_bytes(&packet), far_end);
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    return !client->request->term ||
           (sigprocmask(SIG_BLOCK, &resize, NULL) == 0 &&
            (client->resizes = signalfd(-1, &resize, SFD_NONBLOCK | SFD_CLOEXEC)) >= 0);
}

static void finish(struct client *client)
{
    for (size_t i = 0; i < LEN(client->unescaped); i++) {
        if (client->unescaped[i].len > 0)
            show(client, STDOUT_FILENO + (int)i, bytes_of(""), true);
        buf_free(&client->unescaped[i]);
    }
    fd_close(&client->frames);
    fd_close(&client->resizes);
    buf_free(&client->inbox);
    AUTO_BUF struct buf undoing = {0};
    escape_filter_undo_drawing(&client->terminal.filter, &undoing);
    if (undoing.len > 0)
        (void)!sink_write_all(STDOUT_FILENO, buf_bytes(&undoing));
    terminal_restore(&client->terminal);
    /* How a run has ended is for a person. A script that follows it gets only its output. */
    if (client->message && *client->message && (client->outcome.exit_code || isatty(STDERR_FILENO)))
        tool_say("%s", client->message);
}

struct attach_outcome client_run(struct pool *pool, int control,
                                 const struct attach_request *request)
{
    struct client client = {pool, request, -1, -1, {STDIN_FILENO, STDOUT_FILENO}};
    if (!send_request(&client, control)) {
        client.outcome.is_answered = true;
        end(&client, ATTACH_EXIT_SBX,
            pool_printf(pool, "cannot make a socket: %s", strerror(errno)));
    }
    while (!client.has_ended && !cancel_cause()) {
        struct pollfd fds[] = {{client.frames, POLLIN},
                               {client.wants_input ? STDIN_FILENO : -1, POLLIN},
                               {client.resizes, POLLIN}};
        cancel_poll(fds, LEN(fds), -1);
        if (fds[1].revents)
            take_input(&client);
        if (fds[2].revents)
            take_resize(&client);
        if (fds[0].revents)
            hear_runner(&client, control);
    }
    finish(&client);
    return client.outcome;
}
