/* The agent's IP sockets: one that tries the pod's NetworkPolicy, and those that lead the program
 * to its proxy. Each connection to them, and each DNS query, becomes a stream of the tunnel. */
#pragma once

#include "sandbox/wire/tunnel.h"

struct dns_query {
    bool is_open;
    int fd; /* the answer arrives here */
    int resolver;
    struct sockaddr_in client;
};

/* Starts zeroed. */
struct agent_network {
    struct tunnel tunnel;
    struct ip_endpoint endpoints[ENDPOINTS_MAX];
    int listeners[ENDPOINTS_MAX];
    size_t count;
    struct dns_query queries[TUNNEL_STREAMS];
};

/* Whether the pod's user may listen on ports below 1024. */
bool network_may_use_low_ports(void);

/* Answers a FRAME_PROBE, within WIRE_PROBE_MS. False if it is malformed. */
MUST_USE bool network_probe(struct frame *frame, struct link *link);
/* Takes a FRAME_LISTEN. False if it breaks the rules. */
MUST_USE bool network_take_endpoint(struct agent_network *network, struct frame *frame);
/* Opens those that were asked for, and with any of them the tunnel. False with errno set. */
MUST_USE bool network_open(struct agent_network *network, int epoll);
/* Closes every listener and connection, and forgets the endpoints. */
void network_close(struct agent_network *network);
/* Returns whether it moved anything. */
bool network_move(struct agent_network *network, struct link *link);
