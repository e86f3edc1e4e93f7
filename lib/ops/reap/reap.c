#include <string.h>

#include "core/base/text.h"
#include "core/base/ulid.h"
#include "ops/reap/pass.h"

bool is_selected(const struct reaper *reaper, const char *tenant_id, const char *execution_id)
{
    const struct reap_options *options = &reaper->options;
    return (!options->tenant_id || is_same_text(options->tenant_id, tenant_id)) &&
           (!options->cancel_id || is_same_text(options->cancel_id, execution_id));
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
        if (policy_load(reaper->pool, reaper->options.policy_path, policy, &reaper->policy_err))
            reaper->policy = policy;
    }
    return reaper->policy;
}

bool is_run_made(const char *name)
{
    static const char prefix[] = "sbx-";
    return starts_with(name, prefix) && is_word(name + strlen(prefix), "") &&
           strlen(name + strlen(prefix)) == sizeof(struct ulid) - 1;
}

static bool list_selected(struct reaper *reaper, struct run_entries *runs, struct error *err)
{
    struct run_entries all;
    *runs = (struct run_entries){0};
    if (!run_list(reaper->pool, &reaper->state, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (is_selected(reaper, all.items[i].tenant_id, all.items[i].execution_id))
            POOL_PUSH(reaper->pool, runs, all.items[i]);
    return true;
}

bool reap(struct reaper *reaper, struct error *err)
{
    struct run_entries runs;
    /* Most passes need none, and a mistake would otherwise show only when it matters. */
    if (reaper->options.policy_path && !reaper_policy(reaper))
        report(reaper, (struct reaped){"policy", reaper->options.policy_path}, OUTCOME_FAILED,
               reaper->policy_err.message);
    if (reaper->options.session)
        return sessions_reap(reaper, err);
    if (reaper->options.cancel_id) {
        /* A cancelled run whose runner died, or could not clean up, is an orphan by now. */
        if (!list_selected(reaper, &runs, err) || !runs_cancel(reaper, &runs, err) ||
            !list_selected(reaper, &runs, err))
            return false;
        orphans_reap(reaper, &runs);
        return true;
    }
    if (!list_selected(reaper, &runs, err))
        report(reaper, (struct reaped){"folder", "runs"}, OUTCOME_FAILED, err->message);
    orphans_reap(reaper, &runs);
    if (!sessions_reap(reaper, err))
        report(reaper, (struct reaped){"folder", "sessions"}, OUTCOME_FAILED, err->message);
    expired_reap(reaper);
    return true;
}
