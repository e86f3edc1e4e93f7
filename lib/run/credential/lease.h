/* One credential, held for one run. */
#pragma once

#include "contract/request/request.h"

struct lease {
    const struct credential *credential;
    /* For the run's record and the audit log, and all that the policy's commands are told. None of
     * it is secret. sbx chooses the lease_id, so that it is on record before the token exists. */
    json_t *record;
    const char *placeholder;
    const char *value; /* NULL until it is obtained; wiped with its pool */
    bool needs_revoking;
};

struct leases {
    struct lease *items;
    size_t count;
};

/* Obtains nothing yet. `run_ms` is the longest that the run may take. */
MUST_USE bool lease_plan(struct pool *pool, const struct credential *credential,
                         const struct identity *who, int64_t run_ms, struct lease *out,
                         struct error *err);
/* Gives up at `deadline_ms` on the steady clock, or on cancellation. Whether it fails or not,
 * lease_end follows. */
MUST_USE bool lease_obtain(struct pool *pool, struct lease *lease, int64_t deadline_ms,
                           struct error *err);
/* Revokes what may have been issued. Cancellation does not stop it. */
MUST_USE bool lease_end(struct lease *lease, struct error *err);

/* The credential that a lease's record names, if `policy` has a command to revoke it; else NULL. */
const struct credential *lease_revocable(const struct policy *policy, const json_t *record);
/* Revokes such a lease for a runner that could not, with the command that `policy` has now. */
MUST_USE bool lease_revoke_recorded(const struct policy *policy, json_t *record, struct error *err);
