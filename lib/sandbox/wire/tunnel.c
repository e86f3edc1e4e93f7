#include "sandbox/wire/tunnel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "core/os/fd.h"

static void close_socket(struct strand *strand)
{
    fd_close(&strand->out.from);
    fd_close(&strand->in.to);
    buf_free(&strand->in.held);
}

/* Takes over `fd`. Without a socket to work with, the strand is released at its first move. */
static void attach(struct tunnel *tunnel, struct strand *strand, int fd)
{
    const enum channel channel = CHANNEL_TUNNEL + (unsigned)(strand - tunnel->strands);
    *strand = (struct strand){{channel, fd}, {channel, fcntl(fd, F_DUPFD_CLOEXEC, 0)}, true, true};
    if (strand->in.to < 0 || !wake_on_change(tunnel->epoll, fd))
        close_socket(strand);
}

static bool is_free(const struct strand *strand)
{
    return !strand->is_held_here && !strand->is_held_there;
}

static bool take_opening(struct tunnel *tunnel, struct strand *strand, struct frame *frame)
{
    int ends[2] = {-1, -1};
    struct ip_endpoint endpoint;
    if (!tunnel->serve || !is_free(strand) || !frame_take(frame, NUMBERS(&endpoint)))
        return false;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 &&
        fd_write_all(ends[0], &endpoint, sizeof endpoint))
        tunnel->serve(tunnel->context, ends[1]);
    fd_close(&ends[1]);
    attach(tunnel, strand, ends[0]);
    return true;
}

bool is_for_tunnel(const struct frame *frame)
{
    return frame->channel >= CHANNEL_TUNNEL;
}

bool tunnel_take(struct tunnel *tunnel, struct frame *frame)
{
    if (!tunnel->is_open || frame->channel - CHANNEL_TUNNEL >= TUNNEL_STRANDS)
        return false;
    struct strand *strand = &tunnel->strands[frame->channel - CHANNEL_TUNNEL];
    if (frame->type == FRAME_OPEN)
        return take_opening(tunnel, strand, frame);
    if (!strand->is_held_there)
        return false;
    switch (frame->type) {
    case FRAME_DATA:
    case FRAME_CLOSE:
        return !strand->is_held_here ||
               (strand->in.held.len + frame->payload.len <= FLOW_WINDOW_BYTES &&
                receiver_take(&strand->in, frame));
    case FRAME_ACK:
        return sender_take(&strand->out, frame);
    case FRAME_RELEASE: /* what has arrived is still delivered */
        strand->is_held_there = false;
        strand->in.has_all = true;
        fd_close(&strand->out.from);
        return true;
    default:
        return false;
    }
}

static bool move_strand(struct strand *strand, struct link *link)
{
    const bool was_writing = strand->in.to >= 0;
    bool has_moved = receiver_move(&strand->in, link);
    if (was_writing && strand->in.to < 0 && strand->out.from >= 0) {
        if (strand->in.held.len > 0) /* the socket broke */
            close_socket(strand);
        else
            (void)shutdown(strand->out.from, SHUT_WR);
    }
    has_moved |= sender_move(&strand->out, link);
    if (strand->in.to >= 0 || strand->out.from >= 0)
        return has_moved;
    close_socket(strand);
    strand->is_held_here = false;
    link_put(link, FRAME_RELEASE, strand->in.channel, NULL, 0, (struct bytes){0});
    return true;
}

size_t tunnel_room(const struct tunnel *tunnel)
{
    size_t count = 0;
    for (size_t i = 0; i < TUNNEL_STRANDS; i++)
        count += is_free(&tunnel->strands[i]);
    return count;
}

void tunnel_carry(struct tunnel *tunnel, struct link *link, int fd, struct ip_endpoint endpoint)
{
    struct strand *strand = tunnel->strands;
    while (!is_free(strand))
        strand++;
    attach(tunnel, strand, fd);
    link_put(link, FRAME_OPEN, strand->in.channel, NUMBERS(&endpoint), (struct bytes){0});
}

/* The link is busy after one chunk, so whoever filled it goes last the next time. */
bool tunnel_move(struct tunnel *tunnel, struct link *link)
{
    if (!tunnel->is_open)
        return false;
    bool has_moved = false;
    for (size_t i = 0; i < TUNNEL_STRANDS && !link_is_busy(link); i++) {
        struct strand *strand = &tunnel->strands[tunnel->turn++ % TUNNEL_STRANDS];
        has_moved |= strand->is_held_here && move_strand(strand, link);
    }
    return has_moved;
}

void tunnel_free(struct tunnel *tunnel)
{
    for (size_t i = 0; i < TUNNEL_STRANDS; i++)
        if (tunnel->strands[i].is_held_here)
            close_socket(&tunnel->strands[i]);
    tunnel->is_open = false;
}
