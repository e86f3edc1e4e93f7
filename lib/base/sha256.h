/* SHA-256, in lower-case hex. */
#pragma once

#include "base/buf.h"

enum { SHA256_HEX_LEN = 64 };

struct sha256 {
    char hex[SHA256_HEX_LEN + 1];
};

struct sha256 sha256_of(struct bytes data);
bool is_sha256_hex(const char *text);
