/* Authenticates the frames of one direction, with SipHash-2-4. The agent has no OpenSSL. */
#pragma once

#include "core/base/buf.h"

enum { TAG_BYTES = 8 };

struct tagger {
    bool is_on;
    uint64_t key[2];
    uint64_t count; /* of frames so far, so that none can be dropped or repeated */
};

uint64_t siphash(const uint64_t key[2], struct bytes message);
/* The tag of the next frame. */
uint64_t tagger_next(struct tagger *tagger, struct bytes frame);
