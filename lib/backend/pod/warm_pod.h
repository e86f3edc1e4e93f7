/* Private to this directory: a pod that is started before its contract comes. It is a run of a
 * stand-in job that stops at the agent's hello, so it has a record and passes a run's checks. */
#pragma once

#include "backend/pod/sandbox.h"

/* Of a job, all that shapes its pod. */
struct pattern {
    struct request request;
    struct authority authority;
    const char *namespace;
    struct sha256 shape;
    struct pod_room room; /* with some to spare, for a later job's files */
};

/* It borrows only from the policy. */
struct pattern pattern_of(struct pool *pool, const struct sandbox *sandbox);
/* Whether a pod of this pattern could stand for that one, however long it has waited. */
bool pattern_serves(const struct pattern *pattern, const struct pod_spec *spec);

struct spare {
    struct pool pool;
    struct contract contract;
    struct pattern pattern;
    struct result result;
    struct run_record record;
    struct job job;
    struct sandbox *sandbox; /* NULL until it is started */
    bool is_idle;
};

/* Makes nothing yet. */
struct spare *spare_new(const struct site *site, const struct state *state,
                        const struct pattern *pattern);
/* `epoll` stays the caller's, and is readable when there is news. */
MUST_USE bool spare_start(struct spare *spare, struct site *site, int epoll, struct error *err);
/* Once the pod is idle this never blocks. It fails with REASON_EXPIRED when the pod's time is up.
 */
MUST_USE bool spare_advance(struct spare *spare, int64_t *next_ms, struct error *err);

/* Each ends the spare. The first removes its objects, and fails if sbx-reap must. */
MUST_USE bool spare_retire(struct spare *spare, const char *why, struct error *err);
/* The second is for when they are on the record of a run, whose pool takes over the memory. */
void spare_dissolve(struct spare *spare, struct pool *heir);

/* An audit record of `job` about the spare's pod. */
json_t *spare_record(const struct spare *spare, const struct job *job, const char *event);

/* claim.c: makes the pod that of `sandbox`, at the agent's hello, and dissolves the spare. If it
 * fails, nothing of the program has been sent, and the spare is only fit to be retired. */
MUST_USE bool spare_claim(struct spare *spare, struct sandbox *sandbox, struct error *err);
