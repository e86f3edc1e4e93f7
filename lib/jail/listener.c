/* The ways out of a sandbox's network. A socket stays in the namespace where it was made, so a
 * proxy outside can accept on it and still connect from the host's. */
#include "base/endpoint.h"
#include "jail/inside.h"

int proxy_port_listen(void);

int proxy_port_listen(void)
{
    return endpoint_listen(ENDPOINT_PROXY);
}

bool hand_out_listener(struct inside *inside)
{
    if (!inside->plan->has_listener)
        return true;
    AUTO_FD int listener = proxy_port_listen();
    return listener >= 0 && report_with_fds(inside, JAIL_LISTENING, &listener, 1);
}
