/* The body of a request, out of its framing. */
#pragma once

#include "base/buf.h"

enum body_state {
    BODY_DONE,
    BODY_DATA,
    BODY_CHUNK_SIZE,
    BODY_CHUNK_END,
    BODY_LAST_LINE,
    BODY_BROKEN
};

struct body_reader {
    enum body_state state;
    bool is_chunked;
    int64_t left; /* of the body, or of this chunk */
};

struct body_reader body_reader_start(bool is_chunked, int64_t len);

/* Appends the content in `input` to `out`, and returns how much of `input` it used. Chunk
 * extensions and trailers, which no rule could see into, count as broken. */
size_t body_read(struct body_reader *reader, struct bytes input, struct buf *out);
