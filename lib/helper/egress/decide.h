/* Whether a request may go out, and under which grant. Nothing here touches the network. */
#pragma once

#include "helper/egress/route.h"

/* A deny rule wins. Of the grants that allow it, the first whose placeholder the request carries,
 * else the first. NULL, with the reason in `event`, if there is none. */
const struct egress_grant *decide_request(const struct egress_setup *setup,
                                          const struct http_request *request,
                                          struct egress_event *event);

/* Some APIs want two keys at once. Whether `other` may add its credential to a request that counts
 * against `chosen`: it allows the request too, and none of its own rules would be left out. */
bool decide_further_credential(const struct egress_grant *chosen, const struct egress_grant *other,
                               const struct http_request *request);

/* Whether it has `host` among its hosts, at whatever port. */
bool grant_names_host(const struct egress_grant *grant, const struct host *host);
/* Such a grant, or else NULL: the name does not resolve. */
const struct egress_grant *decide_name(const struct egress_setup *setup, const struct host *host,
                                       struct egress_event *event);

/* What only the addresses can tell: whether the grant allows every one, whether a deny rule names
 * one, and whether a credential without TLS would stay on a private network. */
MUST_USE bool decide_route(const struct egress_setup *setup, const struct egress_grant *grant,
                           const struct http_request *request, const struct route *route,
                           struct egress_event *event);
