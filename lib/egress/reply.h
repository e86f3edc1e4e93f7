/* A server's response, written anew for the program: its own framing, and no credential in it. */
#pragma once

#include "egress/request.h"
#include "secret/redact.h"

/* Set `request` and `redactor`, and leave the rest zero. */
struct reply {
    const struct http_request *request;
    struct redactor redactor;
    struct buf head;
    int status;
    int64_t body_len; /* as the server announced it; -1: it did not, or it no longer holds */
    bool is_decoded;  /* libcurl undoes a compression */
    bool is_chunked;
    bool ends_connection;
    struct buf output; /* ready for the program */
};

void reply_free(struct reply *reply);

enum reply_step { REPLY_GOES_ON, REPLY_HEAD_IS_WHOLE, REPLY_BROKEN };

/* Takes one line of a head, with its line break. Interim responses are dropped. */
enum reply_step reply_take_line(struct reply *reply, struct bytes line);
bool reply_has_body(const struct reply *reply);

/* These add to `output`. */
void reply_add_head(struct reply *reply);
void reply_add_body(struct reply *reply, struct bytes data);
void reply_add_end(struct reply *reply);

/* The proxy's own answer to a request that it denied, or could not carry out. */
void reply_add_refusal(const struct egress_event *event, struct buf *out);
