/* An attachment's sockets. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "core/os/fd.h"
#include "core/os/packet.h"
#include "core/os/spawn.h"
#include "run/attach/attachment.h"
#include "sandbox/wire/link.h"

bool channel_read(struct attach_channel *channel)
{
    struct buf *inbox = &channel->inbox;
    if (channel->has_ended)
        return false;
    const ssize_t count =
        recv(channel->fd, buf_reserve(inbox, ATTACH_PAYLOAD_MAX), ATTACH_PAYLOAD_MAX, MSG_DONTWAIT);
    channel->has_ended = count == 0 || (count < 0 && errno != EAGAIN);
    buf_resize(inbox, inbox->len + (size_t)MAX(count, 0));
    return count > 0 || channel->has_ended;
}

size_t channel_backlog(const struct attach_channel *channel)
{
    return channel->outbox.len - channel->sent;
}

bool channel_write(struct attach_channel *channel)
{
    if (channel_backlog(channel) == 0)
        return false;
    const ssize_t count = send(channel->fd, channel->outbox.data + channel->sent,
                               channel_backlog(channel), MSG_DONTWAIT | MSG_NOSIGNAL);
    channel->sent += (size_t)MAX(count, 0);
    if (channel->sent >= channel_backlog(channel)) { /* so a long backlog is moved only once */
        buf_drop_front(&channel->outbox, channel->sent);
        channel->sent = 0;
    }
    return count > 0;
}

/* A sandbox that is being made may hold a copy of the descriptor. */
void channel_close(struct attach_channel *channel)
{
    if (channel->fd >= 0)
        (void)shutdown(channel->fd, SHUT_RDWR);
    fd_close(&channel->fd);
    buf_free(&channel->inbox);
    buf_free(&channel->outbox);
    *channel = (struct attach_channel){-1, .has_ended = true};
}

bool attachment_watch(struct attachment *attachment, int fd)
{
    return wake_on_change(attachment->server->tap.events, fd);
}

void attachment_end(struct attachment *attachment, int32_t exit_code, const char *message)
{
    struct attach_channel *client = &attachment->client;
    AUTO_BUF struct buf last = {0};
    if (attachment->stage == ATTACHMENT_OVER)
        return;
    attachment->stage = ATTACHMENT_OVER;
    buf_add(&last, &exit_code, sizeof exit_code);
    buf_add_text(&last, message ?: "");
    attach_put(&client->outbox, ATTACH_END, buf_bytes(&last));
    (void)channel_write(client);
    if (channel_backlog(client) == 0 || client->has_ended)
        return;
    AUTO_FD int rest =
        spawn_input((struct bytes){client->outbox.data + client->sent, channel_backlog(client)});
    (void)packet_send(attachment->control, ATTACH_PACKET_REST, bytes_of(""), rest);
}
