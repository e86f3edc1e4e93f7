#include "channel/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"

/* A message is one packet: this byte, then its payload. */
enum message_type {
    MESSAGE_NONE, /* the other end has gone */
    MESSAGE_SETUP_PART,
    MESSAGE_SETUP_END,
    MESSAGE_READY,
    MESSAGE_FAILURE,
    MESSAGE_LISTENING,
    MESSAGE_CONNECTED,
    MESSAGE_EVENT,
};

enum { PAYLOAD_MAX = 16 * 1024, SETUP_MAX = 16 * 1024 * 1024 };

struct message {
    uint8_t type;
    size_t len;
    char payload[PAYLOAD_MAX];
};

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static bool send_message(int channel, uint8_t type, struct bytes payload, int fd)
{
    struct iovec parts[] = {{&type, 1}, {(void *)payload.data, payload.len}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = LEN(parts)};
    union descriptor_space space = {0};
    if (fd >= 0) {
        space.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&space.header), &fd, sizeof fd);
        packet.msg_control = &space;
        packet.msg_controllen = sizeof space;
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &packet, MSG_NOSIGNAL)) > 0;
}

/* False only if it would block. Without `fd`, the kernel drops any descriptor that was sent. */
static bool receive_message(int channel, int flags, struct message *message, int *fd)
{
    struct iovec parts[] = {{&message->type, 1}, {message->payload, sizeof message->payload}};
    union descriptor_space space = {0};
    struct msghdr packet = {.msg_iov = parts,
                            .msg_iovlen = LEN(parts),
                            .msg_control = fd ? &space : NULL,
                            .msg_controllen = fd ? sizeof space : 0};
    ssize_t count;
    /* A peer that left with mail unread shows as one reset, ahead of what it had sent. */
    do
        count = recvmsg(channel, &packet, flags | MSG_CMSG_CLOEXEC);
    while (count < 0 && (errno == EINTR || errno == ECONNRESET));
    if (count <= 0)
        message->type = MESSAGE_NONE;
    message->len = count > 0 ? (size_t)count - 1 : 0;
    if (fd && count > 0 && space.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&space.header), sizeof *fd);
    return count >= 0 || errno != EAGAIN;
}

bool channel_open(int *runner_end, int *proxy_end, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, REASON_ISOLATION, "cannot open a channel to sbx-egress");
    *runner_end = ends[0];
    *proxy_end = ends[1];
    return true;
}

bool channel_send_setup(int channel, const struct egress_setup *setup, struct error *err)
{
    json_auto_t *doc = setup_to_json(setup);
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, doc);
    bool is_sent = true;
    for (size_t at = 0; is_sent && at < text.len; at += PAYLOAD_MAX) {
        const struct bytes part = {text.data + at, MIN(text.len - at, PAYLOAD_MAX)};
        uint8_t type = at + part.len < text.len ? MESSAGE_SETUP_PART : MESSAGE_SETUP_END;
        is_sent = send_message(channel, type, part, -1);
    }
    explicit_bzero(text.data, text.len);
    return is_sent || fail_errno(err, REASON_ISOLATION, "cannot set up sbx-egress");
}

bool channel_await_setup(int channel, struct pool *pool, struct egress_setup *setup,
                         struct error *err)
{
    AUTO_BUF struct buf text = {0};
    struct message message;
    do {
        (void)receive_message(channel, 0, &message, NULL);
        buf_add(&text, message.payload, message.len);
    } while (message.type == MESSAGE_SETUP_PART && text.len < SETUP_MAX);
    if (message.type != MESSAGE_SETUP_END)
        return fail(err, REASON_ISOLATION, "no set-up of at most 16Mi arrived");
    json_t *doc = doc_parse(buf_bytes(&text), 1, err);
    if (!doc) /* the parser's own message could quote a credential */
        return fail(err, REASON_ISOLATION, "the set-up is not JSON");
    return setup_from_json(pool, doc_keep(pool, doc), setup, err);
}

bool channel_send_ready(int channel, struct bytes certificate)
{
    return send_message(channel, MESSAGE_READY, certificate, -1);
}

void channel_send_failure(int channel, const struct error *err)
{
    (void)send_message(channel, MESSAGE_FAILURE, bytes_of(err->message), -1);
}

bool channel_await_ready(int channel, struct buf *certificate, struct error *err)
{
    struct message message;
    (void)receive_message(channel, 0, &message, NULL);
    if (message.type == MESSAGE_FAILURE)
        return fail(err, REASON_ISOLATION, "sbx-egress: %.*s", (int)message.len, message.payload);
    if (message.type != MESSAGE_READY)
        return fail(err, REASON_ISOLATION, "sbx-egress ended before it was ready");
    buf_add(certificate, message.payload, message.len);
    return true;
}

bool channel_send_socket(int channel, enum socket_kind kind, int fd, struct error *err)
{
    uint8_t type = kind == SOCKET_LISTENING ? MESSAGE_LISTENING : MESSAGE_CONNECTED;
    return send_message(channel, type, bytes_of(""), fd) ||
           fail_errno(err, REASON_ISOLATION, "cannot hand a socket to sbx-egress");
}

bool channel_next_socket(int channel, enum socket_kind *kind, int *fd)
{
    struct message message;
    AUTO_FD int received = -1;
    (void)receive_message(channel, 0, &message, &received);
    if (message.type != MESSAGE_LISTENING && message.type != MESSAGE_CONNECTED)
        return false;
    *kind = message.type == MESSAGE_LISTENING ? SOCKET_LISTENING : SOCKET_CONNECTED;
    *fd = fd_take(&received);
    return true;
}

bool channel_send_event(int channel, const struct egress_event *event)
{
    return send_message(channel, MESSAGE_EVENT, (struct bytes){(const char *)event, sizeof *event},
                        -1);
}

static void make_printable(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}

/* The proxy reads what hostile code sends, so its word is not taken for the form of an event. */
enum channel_news channel_next_event(int channel, struct egress_event *event)
{
    struct message message;
    if (!receive_message(channel, MSG_DONTWAIT, &message, NULL))
        return CHANNEL_QUIET;
    if (message.type != MESSAGE_EVENT || message.len != sizeof *event)
        return CHANNEL_CLOSED;
    memcpy(event, message.payload, sizeof *event);
    event->is_allowed = message.payload[offsetof(struct egress_event, is_allowed)] != 0;
    event->status = MIN(MAX(event->status, 0), 999);
    event->bytes = MIN(MAX(event->bytes, 0), DOC_INTEGER_MAX);
    make_printable(event->host, sizeof event->host);
    make_printable(event->address, sizeof event->address);
    make_printable(event->method, sizeof event->method);
    make_printable(event->path, sizeof event->path);
    make_printable(event->capability, sizeof event->capability);
    make_printable(event->rule, sizeof event->rule);
    make_printable(event->field, sizeof event->field);
    make_printable(event->detail, sizeof event->detail);
    make_printable(event->data_loss, sizeof event->data_loss);
    return CHANNEL_EVENT;
}

void channel_hang_up(int channel)
{
    (void)shutdown(channel, SHUT_WR);
}
