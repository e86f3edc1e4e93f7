/* What all of a proxy's connections share. */
#pragma once

#include <stdatomic.h>

#include "helper/egress/event.h"

/* One grant, and what has been spent under it. */
struct account {
    const struct proxy_server *proxy;
    const struct egress_grant *grant;
    struct bytes authorities; /* PEM: the grant's ca_file, else the policy's, else absent */
    _Atomic int64_t requests;
    _Atomic int64_t bytes;
    _Atomic int64_t tokens;
    int64_t reserved_tokens;     /* for the requests in flight; see token_meter.c */
    struct journal_entry lookup; /* open from a look-up of one of its names to a connection */
};

struct proxy_server {
    struct egress_setup setup;
    struct account *accounts; /* in the order of the grants */
    struct bytes authorities; /* of the policy's ca_file, and of the runner's SSL_CERT_FILE */
    struct strings secrets;   /* every spelling of every credential */
};

/* From `setup`, makes the rest. It reads files, so it comes before the lockdown. */
MUST_USE bool proxy_server_prepare(struct pool *pool, struct proxy_server *proxy,
                                   struct error *err);

/* Each of these denies in `event` if the budget does not reach. */
MUST_USE bool account_take_request(struct account *account, struct egress_event *event);
MUST_USE bool account_take_bytes(struct account *account, int64_t count,
                                 struct egress_event *event);
/* Whether a body of `len` bytes, with `unpaid` still to be taken, is within `budget` and the total.
 */
MUST_USE bool account_allows_body(const struct account *account, enum http_budget budget,
                                  int64_t len, int64_t unpaid, struct egress_event *event);
/* Always false. */
bool account_deny(const struct account *account, enum http_budget budget,
                  struct egress_event *event);
