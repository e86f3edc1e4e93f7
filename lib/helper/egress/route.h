/* The way to a server: its addresses, and any upstream proxy. */
#pragma once

#include "helper/egress/request.h"

enum { ROUTE_ADDRESSES_MAX = 8 };

struct route {
    const char *proxy_url; /* NULL: direct */
    struct in6_addr addresses[ROUTE_ADDRESSES_MAX];
    size_t count;         /* 0 only where the upstream proxy looks the name up */
    bool proxy_gets_name; /* rather than the address */
};

MUST_USE bool route_find(const struct egress_setup *setup, const struct origin *origin,
                         struct route *out, struct egress_event *event);

/* False unless it is IPv4 or IPv6. */
bool address_of_socket(const struct sockaddr *address, struct in6_addr *out);
