/* The places on a sandbox's loopback interface that lead to its proxy. Nothing here allocates. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "core/os/fd.h"

/* IPv4, in the host's byte order. As numbers of a frame, both are 64 bits wide. */
struct ip_endpoint {
    int64_t address;
    int64_t port;
};

struct endpoints {
    struct ip_endpoint *items;
    size_t count;
};

enum { ENDPOINTS_MAX = 128 };

/* What every granted name resolves to, 127.83.66.88. It leaves 127.0.0.1 to the program. */
enum { ADDRESS_OF_NAMES = 0x7f534258 };

/* For clients that know of the proxy. */
#define ENDPOINT_PROXY ((struct ip_endpoint){INADDR_LOOPBACK, 3128})
/* The only one for UDP. */
#define ENDPOINT_DNS ((struct ip_endpoint){INADDR_LOOPBACK, 53})
enum { DNS_MESSAGE_MAX = 512 };

static inline bool endpoint_equals(struct ip_endpoint a, struct ip_endpoint b)
{
    return a.address == b.address && a.port == b.port;
}

static inline bool endpoint_is_loopback(struct ip_endpoint endpoint)
{
    return endpoint.address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static inline struct sockaddr_in endpoint_socket_address(struct ip_endpoint endpoint)
{
    return (struct sockaddr_in){
        AF_INET, htons((uint16_t)endpoint.port), {htonl((uint32_t)endpoint.address)}};
}

/* A socket that does not block, in the caller's network namespace. -1 with errno set. */
static inline int endpoint_listen(struct ip_endpoint endpoint)
{
    const struct sockaddr_in address = endpoint_socket_address(endpoint);
    const int type = endpoint_equals(endpoint, ENDPOINT_DNS) ? SOCK_DGRAM : SOCK_STREAM;
    AUTO_FD int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* A live sandbox listens again while the last step's connections are in TIME_WAIT. */
    if (fd < 0 ||
        (type == SOCK_STREAM &&
         setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0) ||
        bind(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        (type == SOCK_STREAM && listen(fd, SOMAXCONN) != 0))
        return -1;
    return fd_take(&fd);
}

/* The near end of a socket. Zero if it is not IPv4. */
static inline struct ip_endpoint endpoint_of_socket(int fd)
{
    struct sockaddr_in address = {0};
    if (getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
        address.sin_family != AF_INET)
        return (struct ip_endpoint){0};
    return (struct ip_endpoint){ntohl(address.sin_addr.s_addr), ntohs(address.sin_port)};
}
