/* A session's file: a head of SESSION_HEAD_BYTES, which is a line of JSON with the version of this
 * form and the length of the pack; the pack; and the facts, as another line of JSON. */
#pragma once

#include "harvest/pack.h"
#include "secret/redact.h"
#include "session/facts.h"

enum { SESSION_FORM_VERSION = 1, SESSION_HEAD_BYTES = 80 };

/* The whole file at `fd`, for as long as the pool lasts. False with errno. */
MUST_USE bool stored_map(struct pool *pool, int fd, struct bytes *out);

/* Does not look at the pack, and so costs little. */
MUST_USE bool stored_read_facts(struct pool *pool, struct bytes stored, struct session_facts *facts,
                                struct bytes *pack, struct error *err);
/* Checks the pack against the facts. The files borrow from it. */
MUST_USE bool stored_read_files(struct pool *pool, struct bytes pack,
                                const struct session_facts *facts, struct files *out,
                                struct error *err);

/* Writes such a file from a harvest. Set `fd` and the redactor's literals, and leave the rest. */
struct draft {
    int fd;
    struct redactor redactor;
    unsigned withheld; /* a bit for each enum withheld that was seen */
    int64_t size;
    int64_t files;

    struct buf waiting;
    struct sha256_stream hash;
    int64_t pack_bytes;
};

struct pack_sink draft_begin(struct draft *draft);
/* Fills in the size, the count and the hash of `facts`, and syncs the file to disk. */
MUST_USE bool draft_finish(struct pool *pool, struct draft *draft, struct session_facts *facts,
                           struct error *err);
void draft_free(struct draft *draft);
