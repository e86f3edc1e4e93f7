/* The proof that a pod's NetworkPolicy holds, before its program gets IP sockets: this very pod
 * fails to reach the namespace's canary, which admits everyone and is then shown to be alive. */
#pragma once

#include "run/job/job.h"

#define CANARY_NAME "sbx-canary"
enum { CANARY_PORT = 28080 };

struct pod_sandbox;

struct boundary {
    bool is_proven;
    const json_t *canary; /* NULL until one is found */
    size_t blocked_count; /* of its addresses */
    int64_t timeout_ms;   /* until when a NetworkPolicy may be late */
    int64_t next_call_ms;
};

/* Whether the program will have IP sockets. */
bool needs_boundary(const struct authority *authority);
/* And whether its pod has to prove the boundary first. */
bool needs_proof(const struct policy *policy, const struct authority *authority);
/* Whether any contract under this policy could, and would have to prove it. */
bool needs_canary(const struct policy *policy);

/* One step towards `is_proven`, with an agent that has said hello. */
MUST_USE bool boundary_advance(struct pod_sandbox *sandbox, struct error *err);
