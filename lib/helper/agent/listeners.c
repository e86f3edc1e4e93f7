#include "helper/agent/listeners.h"

#include <errno.h>
#include <sys/socket.h>

#include "core/os/fd.h"

bool listeners_may_use_low_ports(void)
{
    AUTO_FD int trial = endpoint_listen(ENDPOINT_DNS);
    return trial >= 0;
}

bool listeners_take(struct listeners *listeners, struct frame *frame)
{
    if (listeners->count == ENDPOINTS_MAX)
        return false;
    struct ip_endpoint *endpoint = &listeners->endpoints[listeners->count++];
    return frame_take(frame, NUMBERS(endpoint));
}

bool listeners_open(struct listeners *listeners, struct tunnel *tunnel, int epoll)
{
    *tunnel = (struct tunnel){listeners->count > 0, epoll};
    for (size_t i = 0; i < listeners->count; i++) {
        listeners->fds[i] = endpoint_listen(listeners->endpoints[i]);
        if (listeners->fds[i] < 0 || !wake_on_change(epoll, listeners->fds[i]))
            return false;
    }
    return true;
}

/* Returns the connection that carries the next query, or -1. */
static int accept_query(struct listeners *listeners, int resolver, int epoll)
{
    struct dns_query *query = listeners->queries;
    while (query < listeners->queries + LEN(listeners->queries) && query->is_open)
        query++;
    if (query == listeners->queries + LEN(listeners->queries))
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
    (void)!wake_on_change(epoll, ends[0]);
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

bool listeners_move(struct listeners *listeners, struct tunnel *tunnel, struct link *link)
{
    bool has_moved = false;
    for (size_t i = 0; i < LEN(listeners->queries); i++)
        has_moved |= listeners->queries[i].is_open && return_answer(&listeners->queries[i]);
    for (size_t i = 0; i < listeners->count; i++) {
        const bool is_resolver = endpoint_equals(listeners->endpoints[i], ENDPOINT_DNS);
        if (tunnel_room(tunnel) <= (is_resolver ? 0 : TUNNEL_STREAMS_FOR_DNS))
            continue;
        const int fd = is_resolver
                           ? accept_query(listeners, listeners->fds[i], tunnel->epoll)
                           : accept4(listeners->fds[i], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            tunnel_carry(tunnel, link, fd, listeners->endpoints[i]);
        has_moved |= fd >= 0;
    }
    return has_moved;
}
