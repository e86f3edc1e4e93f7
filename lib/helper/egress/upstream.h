/* Requests to a server, on libcurl. Its name is looked up once, and only what was checked is
 * connected to. Connections are kept from one request to the next only for the same grant and
 * origin, so one grant's trust and addresses never serve another. */
#pragma once

#include "core/crypto/sha256.h"
#include "helper/egress/client.h"
#include "helper/egress/decide.h"
#include "helper/egress/libcurl.h"
#include "helper/egress/proxy.h"

struct curl_handles {
    CURLM *multi; /* keeps the connection */
    CURL *easy;   /* while a request runs */
};

struct upstream {
    const struct account *account;
    struct origin origin;
    struct route route;
    struct curl_handles main;   /* for the program's request */
    struct curl_handles probe;  /* for the proxy's own, while that one waits */
    struct sha256 last_cleared; /* the whole that the next range is likely to be of */
};

/* Finds the route, unless it is the one in use, and checks it for this request. */
MUST_USE bool upstream_open(struct upstream *upstream, const struct account *account,
                            const struct http_request *request, struct egress_event *event);
void upstream_close(struct upstream *upstream);

/* Each is called with `context`. One that returns false ends the request. */
struct upstream_handlers {
    void *context;
    bool (*wait)(void *context); /* until libcurl has more to do */
    bool (*take_line)(void *context, struct bytes line);
    bool (*take_body)(void *context, struct bytes data);
    curl_read_callback give_body;
    curl_trailer_callback give_trailers;
    /* If set, libcurl only connects, and this has the connection for as long as it runs. */
    bool (*use_connection)(void *context);
};

/* One request, to the end of its response. `event` tells of any failure but that of `wait`. */
MUST_USE bool upstream_run(const struct upstream *upstream, struct curl_handles *handles,
                           const struct http_request *request,
                           const struct upstream_handlers *handlers, struct egress_event *event);

/* For `use_connection`. As client_read and client_send, and neither waits. */
enum arrival upstream_receive(const struct upstream *upstream, struct buf *input);
enum arrival upstream_send(const struct upstream *upstream, struct bytes *data);
int upstream_socket(const struct upstream *upstream);
