/* Connections to the proxy, carried over a link. The agent accepts each and gives it a channel;
 * sbx-pod joins that channel to sbx-egress.
 *
 * Each side sends FRAME_RELEASE once, as its last word on a connection: when both directions have
 * ended, when its socket breaks, or after the other's. Only then is the channel used again. */
#pragma once

#include "sandbox/jail/endpoint.h"
#include "sandbox/wire/flow.h"

/* More connections wait to be accepted. A look-up would time out, so some are kept for those. */
enum { TUNNEL_STREAMS_FOR_DNS = 4, TUNNEL_STREAMS = 64 + TUNNEL_STREAMS_FOR_DNS };

struct tunnel_stream {
    struct sender out; /* each has its own descriptor of the one socket */
    struct receiver in;
    bool is_held_here;
    bool is_held_there;
};

struct tunnel {
    bool is_open; /* if not, it takes no frame */
    int epoll;
    /* sbx-pod's: takes a copy of the far end of a new connection, on which the first thing to read
     * is the struct ip_endpoint that the program connected to. */
    void (*serve)(const void *context, int fd);
    const void *context;
    unsigned first_channel; /* above CHANNEL_TUNNEL */
    struct tunnel_stream streams[TUNNEL_STREAMS];
    size_t turn;
};

bool is_for_tunnel(const struct frame *frame);
/* For the tunnel of sbx-attach's commands, in which the two sides have each other's parts. */
bool is_for_attached(const struct frame *frame);
/* False if the frame breaks the rules. */
MUST_USE bool tunnel_take(struct tunnel *tunnel, struct frame *frame);
/* How many streams are free. */
size_t tunnel_room(const struct tunnel *tunnel);
/* The agent's, where there is room. Takes over `fd`, a connection that was made to `endpoint`. */
void tunnel_carry(struct tunnel *tunnel, struct link *link, int fd, struct ip_endpoint endpoint);
/* Returns whether it moved anything. */
bool tunnel_move(struct tunnel *tunnel, struct link *link);
void tunnel_free(struct tunnel *tunnel);
