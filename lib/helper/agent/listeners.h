/* The sockets that lead a pod's program to its proxy. Each connection, and each DNS query, becomes
 * a stream of the tunnel. */
#pragma once

#include "sandbox/wire/tunnel.h"

struct dns_query {
    bool is_open;
    int fd; /* the answer arrives here */
    int resolver;
    struct sockaddr_in client;
};

/* Starts zeroed. */
struct listeners {
    struct ip_endpoint endpoints[ENDPOINTS_MAX];
    int fds[ENDPOINTS_MAX];
    size_t count;
    struct dns_query queries[TUNNEL_STREAMS];
};

/* Whether the pod's user may listen on ports below 1024. */
bool listeners_may_use_low_ports(void);

/* Takes a FRAME_LISTEN. False if it breaks the rules. */
MUST_USE bool listeners_take(struct listeners *listeners, struct frame *frame);
/* Opens those that were asked for, and with any of them the tunnel. False with errno set. */
MUST_USE bool listeners_open(struct listeners *listeners, struct tunnel *tunnel, int epoll);
/* Returns whether it moved anything. */
bool listeners_move(struct listeners *listeners, struct tunnel *tunnel, struct link *link);
