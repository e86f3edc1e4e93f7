/* The way to a server: its name is looked up once, and only what was checked is connected to. */
#pragma once

#include "helper/egress/request.h"

enum { ROUTE_ADDRESSES_MAX = 8 };

struct route {
    const char *proxy_url; /* NULL: direct */
    struct in6_addr addresses[ROUTE_ADDRESSES_MAX];
    size_t count; /* 0 only where the upstream proxy looks the name up */
};

/* A name with any address that the grant does not allow is denied. */
MUST_USE bool route_find(const struct egress_policy *policy, const struct egress_grant *grant,
                         const struct host *host, struct route *out, struct egress_event *event);

bool route_leads_to(const struct route *route, const struct sockaddr *address);
