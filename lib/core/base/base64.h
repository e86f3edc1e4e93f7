/* Base64 of RFC 4648. libcrypto's would link in its providers. */
#pragma once

#include "core/base/buf.h"

void base64_encode(struct bytes data, struct buf *out);

/* Accepts line breaks, as base64(1) writes them, and missing padding. */
MUST_USE bool base64_decode(struct bytes text, struct buf *out);
