/* A run's record: it makes a digest single-use, and lists what the run has made on the host.
 * It is used/KEY for as long as the contract could be replayed, and also runs/KEY until everything
 * is cleaned up. One in runs/ that nobody holds locked is an orphan's. */
#pragma once

#include "core/json/json.h"
#include "state/state.h"

struct run_claim {
    const char *tenant_id;
    const char *digest_hex;
    const char *execution_id;
    const char *tool;
    int64_t expires_at_ms;
    const char *subject;
    const char *trace_id;
    const char *risk;
    bool is_warm;            /* no run, but a warm sandbox that waits for one */
    const char *policy_path; /* for sbx-reap, which has none of the runner's options; or NULL */
    const char *traceparent;
};

/* A hash of the tenant, a dash, and the digest. */
enum { RUN_KEY_DIGEST_AT = 17 };
struct run_key {
    char text[RUN_KEY_DIGEST_AT + 64 + 1];
};

struct run_key run_key_of(const char *tenant_id, const char *digest_hex);
bool is_run_key(const char *name);
bool run_key_is_tenants(const char *key, const char *tenant_id);

struct run_record {
    const struct state *state;
    int fd;
    char used_name[96];
    char live_name[96];
};

/* A record that is not open yet. */
struct run_record run_record_named(const struct state *state, const char *key);

/* Fails with REASON_REPLAYED if the digest was claimed before. */
MUST_USE bool run_record_claim(const struct state *state, const struct run_claim *claim,
                               struct run_record *out, struct error *err);
/* Call before making `resources`: each is a kind, such as "cgroup", and where it will be. */
MUST_USE bool run_record_activate(const struct run_record *record, const struct pairs *resources,
                                  struct error *err);
/* Adds the uid that a cluster gave to one of them. */
MUST_USE bool run_record_identify(const struct run_record *record, struct pair resource,
                                  const char *uid, struct error *err);
/* Call before a credential is issued, with its lease's record. Syncs that to disk. */
MUST_USE bool run_record_add_lease(const struct run_record *record, json_t *lease,
                                   struct error *err);
/* Call once it is issued, or sbx-reap would wait for the command before it revokes. */
MUST_USE bool run_record_add_issued(const struct run_record *record, struct error *err);
/* So that sbx-reap does not revoke the lease again. */
void run_record_add_revoked(const struct run_record *record, const json_t *lease);
/* A warm sandbox is ready. */
MUST_USE bool run_record_set_idle(const struct run_record *record, struct error *err);
/* It is that session's live sandbox. */
MUST_USE bool run_record_set_session(const struct run_record *record, const char *name,
                                     struct error *err);
/* The run has ended, and only its sandbox stays. */
MUST_USE bool run_record_set_kept(const struct run_record *record, struct error *err);
/* For run_end.c: the terminal audit record, and its offset in the log. False with errno. */
MUST_USE bool run_record_set_end(const struct run_record *record, json_t *end, int64_t offset);

/* After this, not even a power cut frees the digest or hides the run from sbx-reap. */
MUST_USE bool run_record_sync(const struct run_record *record, struct error *err);

enum leftovers { NOTHING_LEFT, SOMETHING_LEFT };
void run_record_close(struct run_record *record, enum leftovers leftovers);
/* For a warm sandbox with nothing left: it has no contract that could be replayed. */
void run_record_discard(struct run_record *record);

/* As the record has it, unverified: check it before acting on it. */
struct run_resource {
    const char *kind; /* "cgroup", or a cluster's kind */
    const char *path; /* of a cluster's object, its URL */
    const char *uid;  /* or NULL */
};

struct run_entry {
    const char *key;   /* its name in runs/ and in used/ */
    bool is_live;      /* a runner holds its lock; if not, it is sbx-reap's */
    bool is_cancelled; /* by sbx-reap --cancel */
    const char *contract_digest;
    struct run_record record; /* open only for one who acts on the run */

    const char *execution_id; /* NULL if the record is damaged, and then the rest is empty */
    const char *tenant_id;
    const char *subject;     /* or NULL */
    const char *trace_id;    /* or NULL */
    const char *traceparent; /* or NULL */
    const char *risk;        /* or NULL */
    const char *tool;        /* or NULL */
    const char *policy_path; /* the runner's, or NULL */
    const char *session;     /* of a live sandbox; otherwise NULL */
    int64_t pid;             /* of the runner: to show, never to signal */
    int64_t expires_at_ms;
    int64_t claimed_at_ms;
    int64_t active_at_ms; /* 0 while it waits for its turn */
    const char *state;    /* claimed, active, expired (it has ended), kept or destroyed */
    bool is_warm;         /* no run, but a warm sandbox: created, idle or destroyed */

    struct {
        struct run_resource *items;
        size_t count;
    } resources;
    json_t *leases;           /* those not known to be revoked, by their ids */
    int64_t issuing_since_ms; /* if the last step is a lease, perhaps still being issued; else 0 */
    json_t *end;              /* the terminal record that was about to be logged, or NULL */
    int64_t end_offset;       /* and where in its segment */
};

struct run_entries {
    struct run_entry *items;
    size_t count;
};

/* Every run that is not yet cleaned up, oldest first. It disturbs no runner and no reaper. */
MUST_USE bool run_list(struct pool *pool, const struct state *state, struct run_entries *out,
                       struct error *err);

/* Reads `run` anew, from its key and its open record. If it is not live, the record keeps a shared
 * lock. False with errno. */
MUST_USE bool run_entry_read(struct pool *pool, struct run_entry *run);
/* The same for DIR/KEY, leaving it closed. */
MUST_USE bool run_entry_find(struct pool *pool, const struct state *state, const char *dir,
                             const char *key, struct run_entry *out);
