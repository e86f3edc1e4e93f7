/* The one way out of a sandbox's network. A socket stays in the namespace where it was made, so a
 * proxy outside can accept on it and still connect from the host's. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "jail/inside.h"

int proxy_port_listen(void)
{
    const struct sockaddr_in address = {AF_INET, htons(JAIL_PROXY_PORT), {htonl(INADDR_LOOPBACK)}};
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fd, SOMAXCONN) != 0)
        return -1;
    return fd_take(&fd);
}

bool hand_out_listener(struct inside *inside)
{
    if (!inside->plan->has_listener)
        return true;
    AUTO_FD int listener = proxy_port_listen();
    return listener >= 0 && report_with_fds(inside, JAIL_LISTENING, &listener, 1);
}
