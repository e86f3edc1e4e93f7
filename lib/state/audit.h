/* The audit log: append-only, and each record holds the hash of the one before. */
#pragma once

#include <sys/types.h>

#include "core/crypto/sha256.h"
#include "core/json/json.h"
#include "state/state.h"

#define AUDIT_LOG "audit.jsonl"
#define AUDIT_LOCK "audit.lock"
#define AUDIT_PRUNE_LOCK "prune.lock"
#define AUDIT_SEGMENTS "audit"
#define AUDIT_RESERVE AUDIT_SEGMENTS "/.reserve"
#define AUDIT_SEGMENT_BYTES (16 * MIB)
#define AUDIT_RECORD_MAX ((size_t)MIB)

/* A record's place in the chain. Before the first, both are zeros. */
struct audit_link {
    int64_t seq;
    struct sha256 hash;
};

/* A link is written SEQ:HASH. */
struct audit_link_text {
    char text[24 + SHA256_HEX_LEN];
};

struct audit_link audit_link_zero(void);
bool audit_link_equal(const struct audit_link *one, const struct audit_link *other);
struct audit_link_text audit_link_format(const struct audit_link *link);
/* `text` may be NULL. */
MUST_USE bool audit_link_parse(const char *text, struct audit_link *out);

/* A full log becomes a segment, which is named by its last seq. */
struct audit_file {
    char name[48]; /* within the state directory */
};

struct audit_file audit_segment(int64_t last_seq);

/* The last whole record's, from the end of the log alone. */
MUST_USE bool audit_read_head(const struct state *state, struct audit_link *out, struct error *err);
/* The same of one file of the log. False with errno. */
MUST_USE bool audit_read_last(int fd, struct audit_link *out);

/* Sets space aside, if there is any, in which a prune can write its checkpoint on a full disk. */
void audit_reserve_space(const struct state *state);

enum durability { AUDIT_BUFFERED, AUDIT_SYNCED };

/* Gives each record its time, seq, prev and hash, and appends all of them or none. */
MUST_USE bool audit_append(const struct state *state, json_t *const records[], size_t count,
                           enum durability durability, struct error *err);

/* The same in two steps, with the log locked from the first until audit_writer_close. */
struct audit_writer {
    const struct state *state;
    int lock;
    int fd;
    struct audit_link last; /* of the log as it was */
    off_t size;
    bool is_torn;      /* a crash left the last line unfinished */
    bool rotates;      /* the records begin a new file; may be set between the two steps */
    bool uses_reserve; /* so a rotation must not set that space aside again */
    struct buf lines;
    int64_t offset; /* where in its segment the first record will be */
};

/* Chains the records, and writes nothing yet. Close `out` even if this fails. */
MUST_USE bool audit_prepare(const struct state *state, json_t *const records[], size_t count,
                            struct audit_writer *out, struct error *err);
MUST_USE bool audit_commit(const struct audit_writer *writer, enum durability durability,
                           struct error *err);
void audit_writer_close(struct audit_writer *writer);
