/* The connection to a server, on libcurl. It is kept from one request to the next only for the same
 * grant and origin, so one grant's trust and addresses never serve another. */
#pragma once

#include "helper/egress/libcurl.h"
#include "helper/egress/proxy.h"
#include "helper/egress/route.h"

struct upstream {
    CURLM *multi;
    CURL *easy;
    const struct account *account;
    struct origin origin;
    struct route route;
    char problem[CURL_ERROR_SIZE];
};

void upstream_close(struct upstream *upstream);

/* Finds and checks the route, unless it is the one in use. */
MUST_USE bool upstream_open(struct upstream *upstream, const struct proxy_server *proxy,
                            const struct account *account, const struct origin *origin,
                            struct egress_event *event);
/* For a second connection, on a route that was checked for `other`. */
MUST_USE bool upstream_open_like(struct upstream *upstream, const struct upstream *other,
                                 struct egress_event *event);

/* libcurl calls these, each with `context`. */
struct upstream_handlers {
    curl_read_callback give_body;
    curl_trailer_callback give_trailers;
    curl_write_callback take_header;
    curl_write_callback take_body;
    void *context;
};

/* Sets `easy` up for one request. `pool` must outlive the transfer. */
MUST_USE bool upstream_prepare(struct pool *pool, struct upstream *upstream,
                               const struct proxy_server *proxy, const struct http_request *request,
                               const struct upstream_handlers *handlers,
                               struct egress_event *event);
