#include <string.h>

#include "core/base/text.h"
#include "core/base/ulid.h"
#include "ops/reap/pass.h"

static bool fits(const char *wanted, const char *value)
{
    return !wanted || (value && strcmp(wanted, value) == 0);
}

bool is_selected(const struct reaper *reaper, const char *tenant_id, const char *execution_id)
{
    return fits(reaper->options.tenant_id, tenant_id) &&
           fits(reaper->options.cancel_id, execution_id);
}

bool tell(const struct reaper *reaper, struct reaped reaped, enum outcome outcome,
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
    if (!run_list(reaper->pool, &reaper->state, runs, err))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++)
        if (is_selected(reaper, runs->items[i].tenant_id, runs->items[i].execution_id))
            runs->items[kept++] = runs->items[i];
    runs->count = kept;
    return true;
}

bool reap(struct reaper *reaper, struct error *err)
{
    struct run_entries runs;
    /* Most passes need none, and a mistake would otherwise show only when it matters. */
    if (reaper->options.policy_path && !reaper_policy(reaper))
        tell(reaper, (struct reaped){"policy", reaper->options.policy_path}, OUTCOME_FAILED,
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
    if (!list_selected(reaper, &runs, err)) {
        tell(reaper, (struct reaped){"folder", "runs"}, OUTCOME_FAILED, err->message);
        runs.count = 0;
    }
    orphans_reap(reaper, &runs);
    if (!sessions_reap(reaper, err))
        tell(reaper, (struct reaped){"folder", "sessions"}, OUTCOME_FAILED, err->message);
    expired_reap(reaper);
    return true;
}
