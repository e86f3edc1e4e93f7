#include <string.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/ulid.h"
#include "ops/reap/pass.h"

static const char *const outcome_names[] = {
    [OUTCOME_GONE] = "gone",   [OUTCOME_STOPPED] = "stopped", [OUTCOME_DUE] = "due",
    [OUTCOME_ASKED] = "asked", [OUTCOME_FAILED] = "failed",
};

static const char *const reason_names[] = {
    [DUE_ORPHANED] = "orphaned",   [DUE_EXPIRED] = "expired",   [DUE_UNUSED] = "unused",
    [DUE_CANCELLED] = "cancelled", [DUE_UNWANTED] = "unwanted",
};

bool outcome_is_trouble(enum reap_outcome outcome)
{
    return outcome == OUTCOME_ASKED || outcome == OUTCOME_FAILED;
}

json_t *reaped_document(const struct reaped *reaped)
{
    json_t *doc = doc_new("reaped");
    put_text(doc, "thing", reaped->thing);
    put_text(doc, "name", reaped->name);
    put_text(doc, "outcome", outcome_names[reaped->outcome]);
    put_text(doc, "reason", reason_names[reaped->reason]);
    put_text(doc, "message", reaped->message);
    put_text(doc, "execution_id", reaped->execution_id);
    put_text(doc, "tenant_id", reaped->tenant_id);
    put_text(doc, "uid", reaped->uid);
    put_time(doc, "time", unix_ms());
    return doc;
}

void reaped_add_text(struct buf *out, const struct reaped *reaped)
{
    buf_printf(out, "%s: %s %s", outcome_names[reaped->outcome], reaped->thing, reaped->name);
    if (reaped->execution_id)
        buf_printf(out, " of %s", reaped->execution_id);
    if (reaped->reason)
        buf_printf(out, " (%s)", reason_names[reaped->reason]);
    if (reaped->message)
        buf_printf(out, ": %s", reaped->message);
}

bool is_cancelling(const struct reaper *reaper)
{
    return reaper->cancel_id || reaper->cancels_all;
}

bool is_selected(const struct reaper *reaper, const char *tenant_id, const char *execution_id)
{
    return (!reaper->tenant_id || is_same_text(reaper->tenant_id, tenant_id)) &&
           (!reaper->cancel_id || is_same_text(reaper->cancel_id, execution_id));
}

bool report(const struct reaper *reaper, struct reaped reaped, enum reap_outcome outcome,
            const char *message)
{
    reaped.outcome = outcome;
    reaped.message = message;
    reaper->report(reaper->context, &reaped);
    return !outcome_is_trouble(outcome);
}

const struct policy *reaper_policy(struct reaper *reaper)
{
    if (!reaper->policy && reaper->policy_err.reason == REASON_NONE) {
        struct policy *policy = pool_alloc(reaper->pool, 1, sizeof *policy);
        if (policy_load(reaper->pool, reaper->policy_path, policy, &reaper->policy_err))
            reaper->policy = policy;
    }
    return reaper->policy;
}

bool is_run_resource_name(const char *name)
{
    static const char prefix[] = "sbx-";
    return starts_with(name, prefix) && is_word(name + strlen(prefix), "") &&
           strlen(name + strlen(prefix)) == sizeof(struct ulid) - 1;
}

bool reap(struct reaper *reaper, struct error *err)
{
    /* Most passes need none, and a mistake would otherwise show only when it matters. */
    if (reaper->policy_path && !reaper_policy(reaper))
        report(reaper, (struct reaped){"policy", reaper->policy_path}, OUTCOME_FAILED,
               reaper->policy_err.message);
    if (reaper->drops_packages) {
        packages_reap(reaper);
        return true;
    }
    if (reaper->session)
        return sessions_reap(reaper, err);
    if (is_cancelling(reaper))
        return runs_cancel(reaper, err);
    struct run_entries runs;
    if (!runs_select(reaper, &runs, err))
        report(reaper, (struct reaped){"folder", "runs"}, OUTCOME_FAILED, err->message);
    orphans_reap(reaper, &runs);
    if (!sessions_reap(reaper, err))
        report(reaper, (struct reaped){"folder", "sessions"}, OUTCOME_FAILED, err->message);
    expired_reap(reaper);
    changes_reap(reaper);
    packages_reap(reaper);
    return true;
}
