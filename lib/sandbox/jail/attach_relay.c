/* A supervisor, while its command runs. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "sandbox/jail/attach_supervisor.h"

enum { HEAD_BYTES = sizeof(struct attach_head), SAMPLE_MS = 50 };

void attach_send_last(int channel, enum attach_frame_type type, const void *payload, size_t len)
{
    const struct attach_head head = {type, (uint32_t)len};
    (void)!(fd_write_all(channel, &head, sizeof head) && fd_write_all(channel, payload, len));
}

void attach_resize(int terminal, struct attach_size size)
{
    (void)ioctl(terminal, TIOCSWINSZ, &(struct winsize){size.rows, size.columns});
}

static void drop_front(struct attach_buffer *buffer, size_t count)
{
    buffer->len -= count;
    memmove(buffer->data, buffer->data + count, buffer->len);
}

/* The payload is in place already. */
static void finish_frame(struct attach_buffer *outbox, enum attach_frame_type type, size_t len)
{
    memcpy(outbox->data, &(struct attach_head){type, (uint32_t)len}, HEAD_BYTES);
    outbox->len = HEAD_BYTES + len;
}

/* This and the next two return false if the runner has gone, or breaks the rules. */
static bool obey(struct attach_supervisor *supervisor, struct attach_head head, const char *payload)
{
    struct attach_buffer *pending = &supervisor->pending_input;
    struct attach_size size;
    if (head.type == ATTACH_RESIZE && head.len == sizeof size) {
        memcpy(&size, payload, sizeof size);
        if (supervisor->start.has_terminal)
            attach_resize(supervisor->terminal[0], size);
        return true;
    }
    if (pending->len > 0)
        return false;
    if (head.type == ATTACH_INPUT)
        memcpy(pending->data, payload, pending->len = head.len);
    if (head.type == ATTACH_INPUT_END && !supervisor->start.has_terminal)
        fd_close(&supervisor->input);
    return head.type == ATTACH_INPUT || head.type == ATTACH_INPUT_END;
}

static bool hear_runner(struct attach_supervisor *supervisor)
{
    struct attach_buffer *inbox = &supervisor->inbox;
    const ssize_t count = recv(supervisor->channel, inbox->data + inbox->len,
                               sizeof inbox->data - inbox->len, MSG_DONTWAIT);
    if (count <= 0)
        return count < 0 && errno == EAGAIN;
    inbox->len += (size_t)count;
    for (struct attach_head head; inbox->len >= HEAD_BYTES;) {
        memcpy(&head, inbox->data, HEAD_BYTES);
        if (head.len > inbox->len - HEAD_BYTES)
            return head.len <= ATTACH_PAYLOAD_MAX;
        if (!obey(supervisor, head, inbox->data + HEAD_BYTES))
            return false;
        drop_front(inbox, HEAD_BYTES + head.len);
    }
    return true;
}

static bool tell_runner(struct attach_supervisor *supervisor)
{
    struct attach_buffer *outbox = &supervisor->outbox;
    const ssize_t count =
        outbox->len > 0 ? send(supervisor->channel, outbox->data, outbox->len, MSG_DONTWAIT) : 0;
    drop_front(outbox, (size_t)MAX(count, 0));
    return count >= 0 || errno == EAGAIN;
}

/* Once the command has closed its input, no more is asked for. */
static void give_input(struct attach_supervisor *supervisor)
{
    struct attach_buffer *pending = &supervisor->pending_input;
    if (pending->len == 0)
        return;
    const ssize_t count = write(supervisor->input, pending->data, pending->len);
    drop_front(pending, count < 0 && errno != EAGAIN ? pending->len : (size_t)MAX(count, 0));
    supervisor->owes_input_taken = count > 0 && pending->len == 0;
}

static bool take_output(struct attach_supervisor *supervisor, size_t stream)
{
    struct attach_buffer *outbox = &supervisor->outbox;
    int *from = &supervisor->outputs[stream];
    const int64_t most = supervisor->start.is_file ? supervisor->file_left : INT64_MAX;
    const ssize_t count =
        *from < 0 ? 0
                  : read(*from, outbox->data + HEAD_BYTES, (size_t)MIN(most, ATTACH_PAYLOAD_MAX));
    if (count == 0)
        *from = -1;
    if (count <= 0)
        return false;
    supervisor->file_left -= count;
    finish_frame(outbox, stream ? ATTACH_STDERR : ATTACH_STDOUT, (size_t)count);
    return true;
}

/* Returns whether it put a frame in the empty outbox. The two streams take turns. */
static bool take_next_frame(struct attach_supervisor *supervisor, size_t turn)
{
    if (!supervisor->owes_input_taken)
        return take_output(supervisor, turn % 2) || take_output(supervisor, 1 - turn % 2);
    supervisor->owes_input_taken = false;
    finish_frame(&supervisor->outbox, ATTACH_INPUT_TAKEN, 0);
    return true;
}

static void reap(struct attach_supervisor *supervisor)
{
    int status;
    (void)!read(supervisor->signals, &(struct signalfd_siginfo){0},
                sizeof(struct signalfd_siginfo));
    for (pid_t pid; supervisor->command && (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
        if (pid == supervisor->command) {
            supervisor->command = 0;
            supervisor->wait_status = status;
            descendants_kill(supervisor->inside.proc_fd);
        }
}

/* Returns when to call again. */
static int64_t hold_memory(const struct attach_supervisor *supervisor)
{
    if (!supervisor->is_memory_sampled || !supervisor->command)
        return INT64_MAX;
    if (descendants_resident_bytes(supervisor->inside.proc_fd) > ATTACH_MEMORY_BYTES)
        (void)kill(supervisor->command, SIGKILL);
    return steady_ms() + SAMPLE_MS;
}

static void await_news(const struct attach_supervisor *supervisor, int64_t until_ms)
{
    const bool is_sending = supervisor->outbox.len > 0;
    struct pollfd fds[] = {
        {supervisor->channel, is_sending ? POLLIN | POLLOUT : POLLIN},
        {supervisor->signals, POLLIN},
        {supervisor->pending_input.len > 0 ? supervisor->input : -1, POLLOUT},
        {is_sending ? -1 : supervisor->outputs[0], POLLIN},
        {is_sending ? -1 : supervisor->outputs[1], POLLIN},
    };
    (void)poll(fds, LEN(fds), poll_timeout_until(until_ms));
}

void attach_relay(struct attach_supervisor *supervisor)
{
    int64_t sample_ms = steady_ms() + SAMPLE_MS;
    for (size_t turn = 0; hear_runner(supervisor) && tell_runner(supervisor);) {
        reap(supervisor);
        give_input(supervisor);
        if (steady_ms() >= sample_ms)
            sample_ms = hold_memory(supervisor);
        if (supervisor->outbox.len == 0 && take_next_frame(supervisor, turn)) {
            turn++;
        } else if (supervisor->outbox.len > 0 || supervisor->command) {
            await_news(supervisor, sample_ms);
        } else {
            attach_send_last(supervisor->channel, ATTACH_EXITED, &supervisor->wait_status,
                             sizeof supervisor->wait_status);
            return;
        }
    }
}
