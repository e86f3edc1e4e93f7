/* A run's record says which credential it was, and where its policy is. The command that revokes
 * is always a policy's. */
#include <poll.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/trusted_path.h"
#include "ops/reap/pass.h"
#include "run/credential/lease.h"

/* Nobody named this policy to the reaper, which will run its commands. So nobody else may have been
 * able to write the record, or to put another file in the policy's place. */
static bool load_recorded(struct pool *pool, const struct run_entry *run, struct policy *out,
                          struct error *err)
{
    const char *path = run->policy_path;
    struct stat info;
    if (fstat(run->record.fd, &info) != 0 || info.st_uid != geteuid() || others_can_write(&info))
        return fail(err, REASON_STATE, "another user could have written the run's record");
    if (!path_check_trusted(path, err))
        return false;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return fail(err, REASON_STATE, "%.400s is not a regular file", path);
    return policy_load(pool, path, out, err);
}

/* The one that --policy names, else the run's, else the reaper's default. `why_not` explains a
 * NULL, or why it is not the run's. */
static const struct policy *choose_policy(struct reaper *reaper, struct pool *pool,
                                          const struct run_entry *run, const json_t *lease,
                                          struct error *why_not)
{
    if (reaper->policy_path || !run->policy_path) {
        const struct policy *own = reaper_policy(reaper);
        *why_not = reaper->policy_err;
        return own;
    }
    struct policy *recorded = pool_alloc(pool, 1, sizeof *recorded);
    if (load_recorded(pool, run, recorded, why_not))
        return recorded;
    const struct policy *own = reaper_policy(reaper);
    if (own && lease_revocable(own, lease)) {
        error_prefix(why_not, "by the policy %.300s, since the run's cannot be used", own->path);
        return own;
    }
    error_prefix(why_not, "give --policy, since the run's policy cannot be used");
    return NULL;
}

/* An issue command outlives its runner, and a token that came after its revocation would stay. */
static void await_issue(const struct policy *policy, const struct run_entry *run,
                        const json_t *lease)
{
    const struct credential *credential = lease_revocable(policy, lease);
    if (!credential || !run->issuing_since_ms)
        return;
    const int64_t left_ms = credential->timeout_ms - MAX(unix_ms() - run->issuing_since_ms, 0);
    (void)poll(NULL, 0, poll_timeout_until(steady_ms() + left_ms));
}

static bool revoke_one(struct reaper *reaper, const struct run_entry *run, const char *id,
                       json_t *lease)
{
    const struct reaped thing = thing_of_run(run, "credential", id);
    if (reaper->is_dry_run)
        return report(reaper, thing, OUTCOME_DUE, NULL);
    AUTO_POOL struct pool pool = {0};
    struct error err = {0};
    const struct policy *policy = choose_policy(reaper, &pool, run, lease, &err);
    const char *remark = err.reason == REASON_NONE ? NULL : pool_strdup(&pool, err.message);
    if (policy)
        await_issue(policy, run, lease);
    if (!policy || !lease_revoke_recorded(policy, lease, &err))
        return report(reaper, thing, OUTCOME_FAILED, err.message);

    json_auto_t *revocation = run_audit_record(run, "revoke");
    put(revocation, "lease", json_incref(lease));
    if (!run_log(reaper, run, revocation))
        return false;
    run_record_add_revoked(&run->record, lease);
    return report(reaper, thing, OUTCOME_GONE, remark);
}

bool leases_reap(struct reaper *reaper, const struct run_entry *run)
{
    bool ok = true;
    const char *id;
    json_t *lease;
    json_object_foreach (run->leases, id, lease)
        ok &= revoke_one(reaper, run, id, lease);
    return ok;
}
