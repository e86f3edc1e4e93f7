/* Undoes one of HTTP's content codings. The libraries are loaded when first needed; libcurl
 * brings all three on most systems. */
#pragma once

#include "core/base/buf.h"

enum coding { CODING_GZIP, CODING_X_GZIP, CODING_DEFLATE, CODING_BROTLI, CODING_ZSTD };

MUST_USE bool coding_parse(const char *name, enum coding *out);

/* Set `coding`, and leave the rest zero. */
struct decompressor {
    enum coding coding;
    void *state;
    size_t wanted; /* zstd's count of bytes to the end of a block */
};

void decompressor_free(struct decompressor *decompressor);

enum decoding {
    DECODING_GOES_ON,
    DECODING_NOT_DEFLATE, /* what is left is no data of gzip or deflate */
    DECODING_FAILED,      /* for want of a library or of memory, or for data that it refuses */
};

/* The most that a body of `len` bytes is decoded to. Deflate's own ratio is at most 1032. */
static inline int64_t decoded_bytes_max(int64_t len)
{
    enum { RATIO_MAX = 1100 };
    return 64 * MIB + RATIO_MAX * len;
}

enum { DECOMPRESSOR_STEP_BYTES = 64 * 1024 };

/* Takes bytes off the front of `input`, and puts up to DECOMPRESSOR_STEP_BYTES in place of `out`.
 * After a full step, call it with no input until one is not: all that was taken has then come out.
 */
enum decoding decompressor_step(struct decompressor *decompressor, struct bytes *input,
                                struct buf *out);
