#include "helper/egress/route.h"

#include <netdb.h>
#include <string.h>

#include "core/base/text.h"
#include "helper/egress/decide.h"

static bool address_of(const struct sockaddr *address, struct in6_addr *out)
{
    if (address->sa_family == AF_INET6) {
        *out = ((const struct sockaddr_in6 *)address)->sin6_addr;
    } else if (address->sa_family == AF_INET) {
        *out = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
        out->s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    }
    return address->sa_family == AF_INET6 || address->sa_family == AF_INET;
}

/* For a host whose address needs no resolver. */
static bool known_address(const struct egress_policy *policy, const struct host *host,
                          struct in6_addr *out)
{
    *out = host->address;
    if (host->is_address)
        return true;
    for (size_t i = 0; i < policy->addresses.count; i++)
        if (host_matches(policy->addresses.items[i].name, host, ANY_PORT))
            return ip_parse(policy->addresses.items[i].value, out);
    return ends_with(host->name, ".localhost") && ip_parse("127.0.0.1", out);
}

static bool look_up(const struct host *host, struct route *route, struct egress_event *event)
{
    struct addrinfo *found;
    const int outcome =
        getaddrinfo(host->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (outcome != 0)
        return fail_upstream(event, "cannot look up %s: %s", event->host, gai_strerror(outcome));
    for (const struct addrinfo *at = found; at && route->count < ROUTE_ADDRESSES_MAX;
         at = at->ai_next)
        route->count += address_of(at->ai_addr, &route->addresses[route->count]);
    freeaddrinfo(found);
    return route->count > 0 || fail_upstream(event, "%s has no address", event->host);
}

bool route_find(const struct egress_policy *policy, const struct egress_grant *grant,
                const struct host *host, struct route *out, struct egress_event *event)
{
    *out = (struct route){0};
    if (!host_is_among(&policy->proxy.except, host, ANY_PORT))
        out->proxy_url = policy->proxy.url;
    if (known_address(policy, host, out->addresses))
        out->count = 1;
    else if (out->proxy_url && policy->proxy.resolves && strcmp(host->name, "localhost") != 0)
        return true;
    else if (!look_up(host, out, event))
        return false;
    for (size_t i = 0; i < out->count; i++)
        if (!decide_address(grant, &out->addresses[i], event))
            return false;
    return true;
}

bool route_leads_to(const struct route *route, const struct sockaddr *address)
{
    struct in6_addr wanted;
    if (!address_of(address, &wanted))
        return false;
    for (size_t i = 0; i < route->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&wanted, &route->addresses[i]))
            return true;
    return false;
}
