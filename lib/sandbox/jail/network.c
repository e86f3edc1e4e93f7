/* A sandbox's network, and the ways out of it. A socket stays in the namespace where it was made,
 * so a proxy outside can accept on it and still connect from the host's. */
#include <errno.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sandbox/jail/inside.h"

bool isolate_network(struct inside *inside)
{
    if (unshare(CLONE_NEWNET) != 0)
        return false;
    const int fd = inside->resolver = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    return fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &loopback) == 0;
}

/* For init. A run without a proxy can do without, and loses only the evidence of some denials. */
bool join_network(struct inside *inside)
{
    AUTO_FD int network = ioctl(inside->resolver, SIOCGSKNS);
    inside->is_in_network = network >= 0 && setns(network, CLONE_NEWNET) == 0;
    return true;
}

/* As an alias of the loopback interface, which `number` tells from the others. */
static bool add_address(struct ip_endpoint endpoint, size_t number)
{
    enum { LETTERS = 26 };
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq alias = {.ifr_name = {'l', 'o', ':', (char)('a' + number / LETTERS),
                                       (char)('a' + number % LETTERS)}};
    struct sockaddr_in address = endpoint_socket_address(endpoint);
    memcpy(&alias.ifr_addr, &address, sizeof address);
    if (fd < 0 || ioctl(fd, SIOCSIFADDR, &alias) != 0)
        return false;
    address.sin_addr.s_addr = INADDR_NONE;
    memcpy(&alias.ifr_netmask, &address, sizeof address);
    return ioctl(fd, SIOCSIFNETMASK, &alias) == 0;
}

/* Those in 127/8 are added too: with no address but 127.0.0.1, AI_ADDRCONFIG finds no IPv4. */
static bool needs_address(const struct endpoints *endpoints, size_t at)
{
    for (size_t i = 0; i < at; i++)
        if (endpoints->items[i].address == endpoints->items[at].address)
            return false;
    return endpoints->items[at].address != INADDR_LOOPBACK;
}

/* Without a proxy, the monitor is the resolver. */
bool hand_out_listeners(struct inside *inside)
{
    const struct endpoints *endpoints = &inside->message.run.endpoints;
    const struct sockaddr_in dns = endpoint_socket_address(ENDPOINT_DNS);
    if (inside->resolver < 0) /* the program is dead, and its report or its status says why */
        return true;
    if (endpoints->count == 0)
        return bind(inside->resolver, (const struct sockaddr *)&dns, sizeof dns) == 0;
    errno = EPERM;
    if (!inside->is_in_network) /* but still in the host's */
        return false;
    for (size_t i = 0; i < endpoints->count; i++) {
        if (needs_address(endpoints, i) && !add_address(endpoints->items[i], i))
            return false;
        AUTO_FD int listener = endpoint_listen(endpoints->items[i]);
        if (listener < 0 || !report_with_fds(inside, JAIL_LISTENING, &listener, 1))
            return false;
    }
    return true;
}
