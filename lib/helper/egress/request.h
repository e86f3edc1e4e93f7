/* An HTTP/1 request, read strictly. What goes upstream is written anew from what is read here, so
 * no server gets to read the program's own framing in another way. */
#pragma once

#include "helper/egress/event.h"

enum { HEAD_LEN_MAX = 32 * 1024, HEADERS_MAX = 128 };

#define WEBSOCKET_HEADERS "Connection: Upgrade\r\nUpgrade: websocket\r\n"

/* Where a request goes. The port is always set. */
struct origin {
    struct host host;
    bool is_tls;
};

struct http_request {
    const char *method;
    struct origin origin;
    const char *path;     /* normalized; NULL for CONNECT */
    const char *query;    /* without its mark; NULL: none */
    struct pairs headers; /* without those about this connection, the host and framing */
    int64_t body_len;     /* -1: not said */
    bool is_chunked;
    bool is_aws_chunked; /* and its chunks may be the ones that S3 reads */
    bool is_http_1_0;
    bool wants_close;
    bool expects_continue;
    bool is_websocket;   /* it asks for that upgrade */
    bool has_credential; /* a real value was swapped in */
};

/* `head` ends with its empty line. `tunnel` is where the connection leads, or NULL if to the proxy
 * itself; if it has no name, the request gives one. On failure `out` holds as much as was
 * understood. */
MUST_USE bool request_parse(struct pool *pool, struct bytes head, const struct origin *tunnel,
                            struct http_request *out, struct egress_event *event);

int origin_usual_port(const struct origin *origin);
/* The host, and its port unless that is the usual one. */
const char *origin_text(struct pool *pool, const struct origin *origin);
const char *request_url(struct pool *pool, const struct http_request *request);

/* Splits a line such as "Name: value" in place. */
MUST_USE bool header_parse(char *line, struct pair *out);
/* Whether a header is only about one connection, or about how a body is framed on it. */
bool header_is_hop_by_hop(const char *name);
bool header_is_among(const char *name, struct names names);
/* Digits and nothing else, or -1. */
int64_t content_length_parse(const char *text);

enum body_state {
    BODY_DONE,
    BODY_DATA,
    BODY_CHUNK_SIZE,
    BODY_CHUNK_END,
    BODY_TRAILERS,
    BODY_BROKEN
};

/* Takes a body out of its framing. */
struct body_reader {
    enum body_state state;
    bool is_chunked;
    int64_t left;       /* of the body, or of this chunk */
    char trailers[512]; /* each as "Name: value" and a line feed */
};

struct body_reader body_reader_start(const struct http_request *request);

/* Appends the content in `input` to `out`, and returns how much of `input` it used. A chunk
 * extension counts as broken, and so does a trailer that is no checksum, since a server could take
 * it for a header that was never checked. */
size_t body_read(struct body_reader *reader, struct bytes input, struct buf *out);
