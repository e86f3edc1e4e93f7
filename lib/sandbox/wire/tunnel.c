#include "sandbox/wire/tunnel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "core/os/fd.h"

static void close_socket(struct tunnel_stream *stream)
{
    fd_close(&stream->out.from);
    fd_close(&stream->in.to);
    buf_free(&stream->in.held);
}

/* Takes over `fd`. Without a socket to work with, the stream is released at its first move. */
static void attach(struct tunnel *tunnel, struct tunnel_stream *stream, int fd)
{
    const enum wire_channel channel =
        CHANNEL_TUNNEL + tunnel->first_channel + (unsigned)(stream - tunnel->streams);
    *stream =
        (struct tunnel_stream){{channel, fd}, {channel, fcntl(fd, F_DUPFD_CLOEXEC, 0)}, true, true};
    if (stream->in.to < 0 || !wake_on_change(tunnel->epoll, fd))
        close_socket(stream);
}

static bool is_free(const struct tunnel_stream *stream)
{
    return !stream->is_held_here && !stream->is_held_there;
}

static bool take_opening(struct tunnel *tunnel, struct tunnel_stream *stream, struct frame *frame)
{
    int ends[2] = {-1, -1};
    struct ip_endpoint endpoint;
    if (!tunnel->serve || !is_free(stream) || !frame_take(frame, NUMBERS(&endpoint)))
        return false;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 &&
        fd_write_all(ends[0], &endpoint, sizeof endpoint))
        tunnel->serve(tunnel->context, ends[1]);
    fd_close(&ends[1]);
    attach(tunnel, stream, ends[0]);
    return true;
}

bool is_for_tunnel(const struct frame *frame)
{
    return frame->channel >= CHANNEL_TUNNEL && !is_for_attached(frame);
}

bool is_for_attached(const struct frame *frame)
{
    return frame->channel >= CHANNEL_ATTACH;
}

bool tunnel_take(struct tunnel *tunnel, struct frame *frame)
{
    const unsigned index = frame->channel - CHANNEL_TUNNEL - tunnel->first_channel;
    if (!tunnel->is_open || index >= TUNNEL_STREAMS)
        return false;
    struct tunnel_stream *stream = &tunnel->streams[index];
    if (frame->type == FRAME_OPEN)
        return take_opening(tunnel, stream, frame);
    if (!stream->is_held_there)
        return false;
    switch (frame->type) {
    case FRAME_DATA:
    case FRAME_CLOSE:
        return !stream->is_held_here ||
               (stream->in.held.len + frame->payload.len <= FLOW_WINDOW_BYTES &&
                receiver_take(&stream->in, frame));
    case FRAME_ACK:
        return sender_take(&stream->out, frame);
    case FRAME_RELEASE: /* what has arrived is still delivered */
        stream->is_held_there = false;
        stream->in.has_all = true;
        fd_close(&stream->out.from);
        return true;
    default:
        return false;
    }
}

static bool move_stream(struct tunnel_stream *stream, struct link *link)
{
    const bool was_writing = stream->in.to >= 0;
    bool has_moved = receiver_move(&stream->in, link);
    if (was_writing && stream->in.to < 0 && stream->out.from >= 0) {
        if (stream->in.held.len > 0) /* the socket broke */
            close_socket(stream);
        else
            (void)shutdown(stream->out.from, SHUT_WR);
    }
    has_moved |= sender_move(&stream->out, link);
    if (stream->in.to >= 0 || stream->out.from >= 0)
        return has_moved;
    close_socket(stream);
    stream->is_held_here = false;
    link_put(link, FRAME_RELEASE, stream->in.channel, NULL, 0, (struct bytes){0});
    return true;
}

size_t tunnel_room(const struct tunnel *tunnel)
{
    size_t count = 0;
    for (size_t i = 0; i < TUNNEL_STREAMS; i++)
        count += is_free(&tunnel->streams[i]);
    return count;
}

void tunnel_carry(struct tunnel *tunnel, struct link *link, int fd, struct ip_endpoint endpoint)
{
    struct tunnel_stream *stream = tunnel->streams;
    while (!is_free(stream))
        stream++;
    attach(tunnel, stream, fd);
    link_put(link, FRAME_OPEN, stream->in.channel, NUMBERS(&endpoint), (struct bytes){0});
}

/* The link is busy after one chunk, so whoever filled it goes last the next time. */
bool tunnel_move(struct tunnel *tunnel, struct link *link)
{
    if (!tunnel->is_open)
        return false;
    bool has_moved = false;
    for (size_t i = 0; i < TUNNEL_STREAMS && !link_is_busy(link); i++) {
        struct tunnel_stream *stream = &tunnel->streams[tunnel->turn++ % TUNNEL_STREAMS];
        has_moved |= stream->is_held_here && move_stream(stream, link);
    }
    return has_moved;
}

void tunnel_free(struct tunnel *tunnel)
{
    for (size_t i = 0; i < TUNNEL_STREAMS; i++)
        if (tunnel->streams[i].is_held_here)
            close_socket(&tunnel->streams[i]);
    tunnel->is_open = false;
}
