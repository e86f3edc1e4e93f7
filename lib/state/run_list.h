/* Reading run records: which runs a state directory has, and which of them still have a runner. */
#pragma once

#include "state/run_record.h"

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
    const char *risk;        /* or NULL */
    const char *tool;        /* or NULL */
    const char *policy_path; /* the runner's, or NULL */
    int64_t pid;             /* of the runner: to show, never to signal */
    int64_t expires_at_ms;
    int64_t claimed_at_ms;
    int64_t active_at_ms; /* 0 while it waits for its turn */
    const char *state;    /* claimed, active, expired (it has ended) or destroyed */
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
