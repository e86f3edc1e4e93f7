#include "helper/agent/probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "core/os/fd.h"

/* Returns errno, or 0 if it connected. */
static int call(const struct sockaddr *address, socklen_t size)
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

bool probe_answer(struct frame *frame, struct link *link)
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
        error = call((const struct sockaddr *)&v4, sizeof v4);
    else if (inet_pton(AF_INET6, text, &v6.sin6_addr) == 1)
        error = call((const struct sockaddr *)&v6, sizeof v6);
    link_put(link, FRAME_PROBED, 0, NUMBERS(&error), (struct bytes){0});
    return true;
}
