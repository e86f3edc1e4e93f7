/* SHA-256, in lower-case hex. */
#pragma once

#include "core/base/buf.h"

enum { SHA256_HEX_LEN = 64 };

struct sha256 {
    char hex[SHA256_HEX_LEN + 1];
};

struct sha256 sha256_of(struct bytes data);

/* The same, of data that comes in pieces. */
struct sha256_stream {
    uint64_t state[14];
};

void sha256_begin(struct sha256_stream *stream);
void sha256_add(struct sha256_stream *stream, struct bytes data);
struct sha256 sha256_end(struct sha256_stream *stream);

bool is_sha256_hex(const char *text);
