/* The record says only which credential it was. The command is the reaper's own policy's. */
#include <poll.h>

#include "base/clock.h"
#include "cred/lease.h"
#include "reap/pass.h"

/* An issue command outlives its runner, and a token that came after its revocation would stay. */
static void await_issue(const struct policy *policy, const struct run_entry *run,
                        const json_t *lease)
{
    const char *name = doc_text(lease, "credential");
    const struct credential *credential = name ? policy_credential(policy, name) : NULL;
    if (!credential || !run->issuing_since_ms)
        return;
    const int64_t left_ms = credential->timeout_ms - MAX(unix_ms() - run->issuing_since_ms, 0);
    (void)poll(NULL, 0, poll_timeout_until(steady_ms() + left_ms));
}

static bool revoke_one(struct reaper *reaper, const struct run_record *record,
                       const struct run_entry *run, const char *id, json_t *lease)
{
    const struct reaped thing = thing_of_run(run, "credential", id);
    if (reaper->options.is_dry_run)
        return tell(reaper, thing, OUTCOME_DUE, NULL);
    const struct policy *policy = reaper_policy(reaper);
    struct error err = reaper->policy_err;
    if (policy)
        await_issue(policy, run, lease);
    if (!policy || !lease_revoke_recorded(policy, lease, &err))
        return tell(reaper, thing, OUTCOME_FAILED, err.message);

    json_auto_t *evidence = run_audit_record(run, "revoke");
    put(evidence, "lease", json_incref(lease));
    if (!run_log(reaper, run, evidence))
        return false;
    run_record_note_revoked(record, id);
    return tell(reaper, thing, OUTCOME_GONE, NULL);
}

bool leases_reap(struct reaper *reaper, const struct run_record *record,
                 const struct run_entry *run)
{
    bool ok = true;
    const char *id;
    json_t *lease;
    json_object_foreach (run->leases, id, lease)
        ok &= revoke_one(reaper, record, run, id, lease);
    return ok;
}
