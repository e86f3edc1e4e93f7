/* Whether a request may go out, and under which grant. Nothing here touches the network. */
#pragma once

#include "helper/egress/route.h"

/* A deny rule wins. Of the grants that allow it, the first whose placeholder the request carries,
 * else the first. NULL, with the reason in `event`, if there is none. */
const struct egress_grant *decide_request(const struct egress_setup *setup,
                                          const struct http_request *request,
                                          struct egress_event *event);

/* A grant that has the name among its hosts, at any port, or else NULL: it does not resolve. */
const struct egress_grant *decide_name(const struct egress_setup *setup, const struct host *host,
                                       struct egress_event *event);

/* No grant reaches a metadata service, whatever it allows. */
MUST_USE bool decide_address(const struct egress_grant *grant, const struct in6_addr *address,
                             struct egress_event *event);

/* What only the addresses can tell: whether a deny rule names one of them, and whether a credential
 * without TLS would stay on a private network. */
MUST_USE bool decide_route(const struct egress_setup *setup, const struct http_request *request,
                           const struct route *route, struct egress_event *event);
