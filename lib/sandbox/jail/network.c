/* A sandbox's network, and the ways out of it. A socket stays in the namespace where it was made,
 * so a proxy outside can accept on it and still connect from the host's. */
#include <errno.h>
#include <fcntl.h>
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
    /* Where there is a proxy, that is the resolver. A live jail lends it this socket. */
    const bool is_bound = !inside->spec->has_proxy || inside->spec->is_live;
    return fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &loopback) == 0 &&
           (!is_bound || bind(fd, (const struct sockaddr *)&dns, sizeof dns) == 0);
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

/* Each address is an alias of the loopback interface, which `number` tells from the others. */
static struct ifreq alias_for(size_t number)
{
    enum { LETTERS = 26 };
    return (struct ifreq){.ifr_name = {'l', 'o', ':', (char)('a' + number / LETTERS),
                                       (char)('a' + number % LETTERS)}};
}

static bool add_address(struct ip_endpoint endpoint, size_t number)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq alias = alias_for(number);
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
    if (!inside->spec->has_proxy || inside->spec->is_live)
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

/* An alias that is taken down is gone. */
static bool remove_address(size_t number)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq alias = alias_for(number);
    return fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &alias) == 0;
}

static bool renew_addresses(struct live_state *live)
{
    const struct endpoints before = {live->endpoints, live->endpoint_count};
    const struct endpoints wanted = {live->step.endpoints, live->step.endpoint_count};
    const size_t bytes = wanted.count * sizeof *wanted.items;
    if (before.count == wanted.count && memcmp(before.items, wanted.items, bytes) == 0)
        return true;
    for (size_t i = 0; i < before.count; i++)
        if (needs_address(&before, i) && !remove_address(i))
            return false;
    for (size_t i = 0; i < wanted.count; i++)
        if (needs_address(&wanted, i) && !add_address(wanted.items[i], i))
            return false;
    memcpy(live->endpoints, wanted.items, bytes);
    live->endpoint_count = wanted.count;
    return true;
}

static int keep_listening(struct live_state *live, struct ip_endpoint endpoint)
{
    const int listener = endpoint_listen(endpoint);
    if (listener >= 0)
        live->listeners[live->listener_count++] = listener;
    return listener;
}

static bool hand_out_for_step(struct inside *inside, struct ip_endpoint endpoint)
{
    const bool is_dns = endpoint_equals(endpoint, ENDPOINT_DNS);
    if (is_dns && fcntl(inside->resolver, F_SETFL, O_NONBLOCK) != 0)
        return false;
    const int listener = is_dns ? inside->resolver : keep_listening(&inside->live, endpoint);
    if (listener >= 0)
        return report_send(inside, (struct jail_report){JAIL_LISTENING}, &listener, 1);
    const struct jail_report taken = {JAIL_PORT_TAKEN, .port = (int)endpoint.port};
    return errno == EADDRINUSE && report_send(inside, taken, NULL, 0);
}

bool renew_listeners(struct inside *inside)
{
    struct live_state *live = &inside->live;
    /* Not only closed: a proxy that has outlived its step must get nothing more. */
    while (live->listener_count > 0) {
        AUTO_FD int listener = live->listeners[--live->listener_count];
        (void)shutdown(listener, SHUT_RDWR);
    }
    errno = EPERM;
    if (!inside->is_in_network || !renew_addresses(live))
        return false;
    for (size_t i = 0; i < live->endpoint_count; i++)
        if (!hand_out_for_step(inside, live->endpoints[i]))
            return false;
    /* A client that an earlier step made still goes there, and that is a denial too. */
    if (live->has_had_proxy && live->endpoint_count == 0)
        (void)keep_listening(live, ENDPOINT_PROXY);
    live->has_had_proxy |= live->endpoint_count > 0;
    return true;
}

int listener_without_proxy(const struct inside *inside)
{
    const struct live_state *live = &inside->live;
    return live->endpoint_count == 0 && live->listener_count > 0 ? live->listeners[0] : -1;
}
