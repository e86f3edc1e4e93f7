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
    const struct sockaddr_in dns = endpoint_socket_address(ENDPOINT_DNS);
    /* Where there is a proxy, that is the resolver. */
    return fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &loopback) == 0 &&
           (inside->spec->has_proxy || bind(fd, (const struct sockaddr *)&dns, sizeof dns) == 0);
}

/* For init, which calls it as late as it can: waits until the program is in its cgroups and has
 * sent its pid and the monitor's descriptors, and enters its network. One that failed has sent
 * nothing. */
void join_program(struct inside *inside)
{
    if (inside->has_joined)
        return;
    inside->has_joined = true;
    struct passed_fds passed;
    const struct iovec body = {&inside->program, sizeof inside->program};
    (void)fds_receive(inside->gate, body, 0, &passed);
    inside->resolver = passed.count > 0 ? passed.items[0] : -1;
    inside->notifications = passed.count > 1 ? passed.items[1] : -1;
    AUTO_FD int network = ioctl(inside->resolver, SIOCGSKNS);
    inside->is_in_network = network >= 0 && setns(network, CLONE_NEWNET) == 0;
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

bool hand_out_listeners(struct inside *inside)
{
    const struct endpoints *endpoints = &inside->message.run.endpoints;
    if (!inside->spec->has_proxy)
        return true;
    join_program(inside);
    if (inside->resolver < 0) /* the program's report or its status says why */
        return true;
    errno = EPERM;
    if (!inside->is_in_network) /* but still in the host's */
        return false;
    for (size_t i = 0; i < endpoints->count; i++) {
        if (needs_address(endpoints, i) && !add_address(endpoints->items[i], i))
            return false;
        AUTO_FD int listener = endpoint_listen(endpoints->items[i]);
        if (listener < 0 ||
            !report_send(inside, (struct jail_report){JAIL_LISTENING}, &listener, 1))
            return false;
    }
    return true;
}
