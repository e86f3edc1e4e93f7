#include "helper/egress/route.h"

#include <netdb.h>
#include <string.h>

#include "core/base/text.h"
#include "helper/egress/no_proxy.h"

bool address_of_socket(const struct sockaddr *address, struct in6_addr *out)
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
        route->count += address_of_socket(at->ai_addr, &route->addresses[route->count]);
    freeaddrinfo(found);
    return route->count > 0 || fail_upstream(event, "%s has no address", event->host);
}

static bool is_own_machine(const struct host *host)
{
    return host->is_address
               ? ip_reaches_loopback(&host->address)
               : strcmp(host->name, "localhost") == 0 || ends_with(host->name, ".localhost");
}

static const char *proxy_of_environment(const struct egress_environment *environment,
                                        const struct origin *origin)
{
    if (is_own_machine(&origin->host) || no_proxy_covers(environment->no_proxy, &origin->host))
        return NULL;
    return origin->is_tls ? environment->https_proxy : environment->http_proxy;
}

bool route_find(const struct egress_setup *setup, const struct origin *origin, struct route *out,
                struct egress_event *event)
{
    const struct egress_policy *policy = &setup->egress;
    const struct host *host = &origin->host;
    *out = (struct route){0};
    out->count = known_address(policy, host, out->addresses);
    if (!policy->proxy.url &&
        (out->proxy_url = proxy_of_environment(&setup->environment, origin))) {
        /* Such a proxy expects names, and may be alone in knowing them. Any address that can be
         * found here is checked all the same. */
        out->proxy_gets_name = host->is_address || out->count == 0;
        if (out->count == 0)
            (void)look_up(host, out, &(struct egress_event){0});
        return true;
    }
    if (!host_is_among(&policy->proxy.except, host, ANY_PORT))
        out->proxy_url = policy->proxy.url;
    out->proxy_gets_name = out->count == 0 && out->proxy_url && policy->proxy.resolves &&
                           strcmp(host->name, "localhost") != 0;
    return out->count > 0 || out->proxy_gets_name || look_up(host, out, event);
}
