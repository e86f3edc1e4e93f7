#include "helper/agent/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "core/os/fd.h"

bool network_may_use_low_ports(void)
{
    AUTO_FD int trial = endpoint_listen(ENDPOINT_DNS);
    return trial >= 0;
}

bool network_take_endpoint(struct agent_network *network, struct frame *frame)
{
    if (network->count == ENDPOINTS_MAX)
        return false;
    struct ip_endpoint *endpoint = &network->endpoints[network->count++];
    return frame_take(frame, NUMBERS(endpoint));
}

bool network_open(struct agent_network *network, int epoll)
{
    network->tunnel = (struct tunnel){network->count > 0, epoll};
    for (size_t i = 0; i < network->count; i++) {
        network->listeners[i] = endpoint_listen(network->endpoints[i]);
        if (network->listeners[i] < 0 || !wake_on_change(epoll, network->listeners[i]))
            return false;
    }
    return true;
}

void network_close(struct agent_network *network)
{
    tunnel_free(&network->tunnel);
    for (size_t i = 0; i < network->count; i++)
        fd_close(&network->listeners[i]);
    for (size_t i = 0; i < LEN(network->queries); i++)
        if (network->queries[i].is_open)
            fd_close(&network->queries[i].fd);
    *network = (struct agent_network){0};
}

/* Returns the connection that carries the next query, or -1. */
static int accept_query(struct agent_network *network, int resolver)
{
    struct dns_query *query = network->queries;
    while (query < network->queries + LEN(network->queries) && query->is_open)
        query++;
    if (query == network->queries + LEN(network->queries))
        return -1;
    char message[DNS_MESSAGE_MAX];
    int ends[2];
    const ssize_t len =
        recvfrom(resolver, message, sizeof message, 0, (struct sockaddr *)&query->client,
                 &(socklen_t){sizeof query->client});
    if (len < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    /* If any of these fails, the query is lost as a datagram may be, and the client asks again. */
    (void)send(ends[0], message, (size_t)len, 0);
    (void)shutdown(ends[0], SHUT_WR);
    (void)!wake_on_change(network->tunnel.epoll, ends[0]);
    *query = (struct dns_query){true, ends[0], resolver, query->client};
    return ends[1];
}

/* The proxy writes an answer at once, and it is too short to be split on the way. */
static bool return_answer(struct dns_query *query)
{
    char message[DNS_MESSAGE_MAX];
    const ssize_t len = recv(query->fd, message, sizeof message, 0);
    if (len < 0 && errno == EAGAIN)
        return false;
    if (len > 0)
        (void)sendto(query->resolver, message, (size_t)len, 0,
                     (const struct sockaddr *)&query->client, sizeof query->client);
    fd_close(&query->fd);
    query->is_open = false;
    return true;
}

bool network_move(struct agent_network *network, struct link *link)
{
    struct tunnel *tunnel = &network->tunnel;
    if (!tunnel->is_open) /* though the next step's endpoints may be known */
        return false;
    bool has_moved = tunnel_move(tunnel, link);
    for (size_t i = 0; i < LEN(network->queries); i++)
        has_moved |= network->queries[i].is_open && return_answer(&network->queries[i]);
    for (size_t i = 0; i < network->count; i++) {
        const bool is_resolver = endpoint_equals(network->endpoints[i], ENDPOINT_DNS);
        if (tunnel_room(tunnel) <= (is_resolver ? 0 : TUNNEL_STREAMS_FOR_DNS))
            continue;
        const int fd =
            is_resolver ? accept_query(network, network->listeners[i])
                        : accept4(network->listeners[i], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            tunnel_carry(tunnel, link, fd, network->endpoints[i]);
        has_moved |= fd >= 0;
    }
    return has_moved;
}

/* Returns errno, or 0 if it connected. */
static int try_connect(const struct sockaddr *address, socklen_t size)
{
    AUTO_FD int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return EPROTO; /* nothing was tried, whatever the cause */
    if (connect(fd, address, size) == 0)
        return 0;
    if (errno != EINPROGRESS)
        return errno;
    const int ready = poll(&(struct pollfd){fd, POLLOUT}, 1, WIRE_PROBE_MS);
    int error = ETIMEDOUT;
    if (ready < 0 || (ready > 0 && getsockopt(fd, SOL_SOCKET, SO_ERROR, &error,
                                              &(socklen_t){sizeof error}) != 0))
        return errno;
    return error;
}

bool network_probe(struct frame *frame, struct link *link)
{
    int64_t port;
    char text[INET6_ADDRSTRLEN];
    if (!frame_take(frame, NUMBERS(&port)) || frame->payload.len >= sizeof text)
        return false;
    *(char *)mempcpy(text, frame->payload.data, frame->payload.len) = '\0';

    struct sockaddr_in v4 = {AF_INET, htons((uint16_t)port)};
    struct sockaddr_in6 v6 = {AF_INET6, htons((uint16_t)port)};
    int64_t error = EINVAL;
    if (inet_pton(AF_INET, text, &v4.sin_addr) == 1)
        error = try_connect((const struct sockaddr *)&v4, sizeof v4);
    else if (inet_pton(AF_INET6, text, &v6.sin6_addr) == 1)
        error = try_connect((const struct sockaddr *)&v6, sizeof v6);
    link_put(link, FRAME_PROBED, 0, NUMBERS(&error), (struct bytes){0});
    return true;
}
