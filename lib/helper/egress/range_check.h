/* A credential that a range cuts in two cannot be found in either part. So before a part goes to
 * the program, the proxy fetches the whole if that is small, and otherwise what lies around each
 * end of the part, and searches that. The program's own request stays as it is. */
#pragma once

#include "core/crypto/sha256.h"
#include "helper/egress/reply.h"
#include "helper/egress/upstream.h"

/* One for each connection from the program. It starts zeroed. */
struct range_checker {
    struct upstream upstream;
    struct sha256 last_cleared; /* the whole that the next part is likely to be of */
};

struct range_check {
    struct range_checker *checker;
    const struct proxy_server *proxy;
    const struct upstream *upstream; /* that brought `reply` */
    struct account *account;
    const struct http_reply *reply; /* whose head is whole */
    int64_t deadline_ms;
    struct egress_event *event; /* the program's request; a budget that runs out is told here */
};

/* REFLECTION_NONE at once for a reply that is no part. Each request is on record, and paid for. */
enum reflection range_check_run(const struct range_check *check);
