#include "run/network/access.h"

#include "core/base/clock.h"
#include "core/secret/redact.h"
#include "run/network/proxy.h"

/* Each once, however many of the grants name it. */
static struct strings credential_names(const struct job *job, bool with_mirrors)
{
    struct strings names = {0};
    for (size_t i = 0; i < job->authority->grants.count; i++) {
        const struct capability *grant = &job->authority->grants.items[i];
        if (grant->http.credential && (with_mirrors || grant->kind == CAPABILITY_HTTP))
            strings_add_once(job->pool, &names, grant->http.credential);
    }
    return names;
}

static bool check_variables(const struct job *job, struct error *err)
{
    const struct strings names = credential_names(job, false);
    struct strings variables = {0};
    for (size_t i = 0; i < names.count; i++) {
        const char *variable = policy_credential(job->policy, names.items[i])->env;
        if (strings_have(&variables, variable))
            return fail(err, REASON_POLICY, "capabilities: two of their credentials would be in %s",
                        variable);
        strings_add(job->pool, &variables, variable);
    }
    return true;
}

bool access_check(const struct job *job, enum tier tier, struct error *err)
{
    const struct strings names = credential_names(job, true);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_POOL struct pool pool = {0};
        struct lease trial = {policy_credential(job->policy, names.items[i])};
        if (trial.credential->delivery == DELIVERY_ENV && job->request.is_live)
            return fail(err, REASON_POLICY,
                        "credentials.%s: with delivery: env the value would stay in the sandbox "
                        "for later steps, so a live step cannot have it" FIX_MARK
                        "use delivery: proxy, or a run that is not live",
                        names.items[i]);
        if (trial.credential->delivery == DELIVERY_ENV && tier != TIER_LOCAL)
            return fail(err, REASON_POLICY,
                        "credentials.%s: with delivery: env the value would enter the cluster, so "
                        "only sbx-run takes it",
                        names.items[i]);
        if (trial.credential->issue.count == 0 && !lease_obtain(&pool, &trial, 0, err))
            return false;
    }
    return check_variables(job, err);
}

static bool audit_lease(const struct job *job, const char *event, const struct lease *lease,
                        struct error *err)
{
    json_auto_t *record = result_record_head(job->result, event);
    put(record, "lease", json_incref(lease->record));
    return job_audit(job, &record, 1, err);
}

/* On record first, so that a token never exists which nobody would know to revoke. */
static bool obtain(const struct job *job, struct lease *lease, struct error *err)
{
    const struct credential *credential = lease->credential;
    if ((credential->revoke.count > 0 && !run_record_add_lease(job->record, lease->record, err)) ||
        (credential->issue.count > 0 && !audit_lease(job, "issue", lease, err)))
        return false;
    if (lease_obtain(job->pool, lease, start_deadline_ms(job), err))
        return credential->revoke.count == 0 || run_record_add_issued(job->record, err);
    (void)start_is_called_off(job); /* which is then the better explanation */
    return false;
}

bool access_open(struct job *job, enum tier tier, struct leases *leases, struct error *err)
{
    const struct strings names = credential_names(job, false);
    const int64_t last_ms = job_deadline(job, start_deadline_ms(job)).at_ms;
    for (size_t i = 0; i < names.count; i++) {
        const struct credential *credential = policy_credential(job->policy, names.items[i]);
        POOL_PUSH(job->pool, leases, (struct lease){0});
        struct lease *lease = &leases->items[i];
        if (!lease_plan(job->pool, credential, &job->request.identity, last_ms - steady_ms(), lease,
                        err) ||
            !obtain(job, lease, err))
            return false;
        if (job->is_installer)
            continue;
        redact_add_spellings(job->pool, &job->resources.secrets, lease->value);
        if (credential->delivery == DELIVERY_ENV)
            redact_add_spellings(job->pool, &job->resources.delivered, lease->value);
        pairs_set(job->pool, &job->resources.env, credential->env,
                  credential->delivery == DELIVERY_ENV ? lease->value : lease->placeholder);
    }
    return proxy_provide(job, leases, tier == TIER_LOCAL, err);
}

void access_close(const struct job *job, const struct leases *leases)
{
    struct error *err = job->cleanup_err;
    proxy_finish(job);
    for (struct lease *lease = leases->items; lease < leases->items + leases->count; lease++) {
        if (!lease->needs_revoking)
            continue;
        if (lease_end(lease, err) && audit_lease(job, "revoke", lease, err))
            run_record_add_revoked(job->record, lease->record);
        else
            job->result->is_cleanup_pending = true;
    }
}
