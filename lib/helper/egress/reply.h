/* A server's response, framed anew for the program. Its body goes on byte for byte, as far as it is
 * known to hold no credential. */
#pragma once

#include "helper/egress/reflection.h"
#include "helper/egress/request.h"

struct content_range {
    bool is_known;
    int64_t first;
    int64_t last;
    int64_t total; /* 0: not said */
};

enum reply_media { MEDIA_OTHER, MEDIA_JSON, MEDIA_EVENTS };

/* Set the members down to `is_strict`, and leave the rest zero. */
struct http_reply {
    const struct http_request *request;
    const struct strings *secrets;
    bool is_strict; /* the server is sent a credential, so what cannot be searched does not pass */

    struct buf head;
    int status;
    int64_t body_len; /* as the server announced it; -1: it did not */
    struct content_range range;
    struct buf etag;
    struct codings codings;
    bool has_unknown_coding;
    enum reply_media media;
    bool came_chunked;
    bool is_chunked; /* on its way to the program */
    bool ends_connection;
    struct reflection_search search;
    struct buf held; /* of the body, and not cleared yet */
    int64_t passed;
    struct buf output; /* ready for the program */
};

void reply_free(struct http_reply *reply);

enum reply_step { REPLY_GOES_ON, REPLY_HEAD_IS_WHOLE, REPLY_BROKEN };

/* Takes one line of a head, with its line break. Interim responses are dropped. */
enum reply_step reply_take_line(struct http_reply *reply, struct bytes line);
bool reply_has_body(const struct http_reply *reply);
bool reply_is_part(const struct http_reply *reply);
/* Call it once the head is whole. */
MUST_USE enum reflection reply_begin_search(struct http_reply *reply);

/* These add to `output`. The first returns whether it masked a credential. */
bool reply_add_head(struct http_reply *reply);
MUST_USE enum reflection reply_add_body(struct http_reply *reply, struct bytes data);
MUST_USE enum reflection reply_add_end(struct http_reply *reply);
