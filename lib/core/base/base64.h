/* Base64 of RFC 4648. libcrypto's is no faster, and the allocator of newer releases would link
 * much of that library into every tool. */
#pragma once

#include "core/base/buf.h"

void base64_encode(struct bytes data, struct buf *out);

/* Accepts line breaks, as base64(1) writes them, and missing padding. */
MUST_USE bool base64_decode(struct bytes text, struct buf *out);
