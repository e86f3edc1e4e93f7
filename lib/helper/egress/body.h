/* The body of a request, out of its framing. */
#pragma once

#include "core/base/buf.h"

enum body_state {
    BODY_DONE,
    BODY_DATA,
    BODY_CHUNK_SIZE,
    BODY_CHUNK_END,
    BODY_TRAILERS,
    BODY_BROKEN
};

struct body_reader {
    enum body_state state;
    bool is_chunked;
    int64_t left;       /* of the body, or of this chunk */
    char trailers[512]; /* each as "Name: value" and a line feed */
};

struct body_reader body_reader_start(bool is_chunked, int64_t len);

/* Appends the content in `input` to `out`, and returns how much of `input` it used. A chunk
 * extension counts as broken, and so does a trailer that is no checksum, since a server could take
 * it for a header that was never checked. */
size_t body_read(struct body_reader *reader, struct bytes input, struct buf *out);
