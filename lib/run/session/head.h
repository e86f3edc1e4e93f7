/* The head of a session's file in form 3, which commits all the rest. It is one sector, so that a
 * write to it is atomic, and has three lines: the form's version, the fields that change with every
 * step, and the hash of those two lines and the metadata. */
#pragma once

#include "run/session/metadata.h"

enum {
    SESSION_FORM_VERSION = 3,
    SESSION_VERSION_LINE_BYTES = 80, /* in every form */
    SESSION_HEAD_BYTES = 512,
    SESSION_HEAD_HASH_AT = SESSION_HEAD_BYTES - SHA256_HEX_LEN - 1,
};

struct session_head {
    int64_t steps;
    const char *execution_id;
    int64_t time_ms;
    int64_t expires_at_ms;
    int64_t sealed_at_ms; /* of the merge base */
    int64_t metadata_at;
    int64_t metadata_bytes;
};

/* False if the fields do not fit. */
MUST_USE bool session_head_format(const struct session_head *head, struct bytes metadata,
                                  char text[SESSION_HEAD_BYTES]);
/* Does not check the hash. */
MUST_USE bool session_head_parse(struct pool *pool, const char text[SESSION_HEAD_BYTES],
                                 struct session_head *out);
struct sha256 session_head_hash(const char text[SESSION_HEAD_BYTES], struct bytes metadata);
