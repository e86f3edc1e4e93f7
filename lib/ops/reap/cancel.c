/* A runner stops a marked run by itself. Where it does not, the run is stopped from outside, and
 * the mark tells the runner why once it looks. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "ops/reap/pass.h"

enum { RUNNER_GRACE_MS = 2000 };

/* Fails unless nothing of the run can act any more. */
static bool stop_from_outside(struct reaper *reaper, struct run_entry *run, struct error *err)
{
    const bool is_empty = cgroups_reap(reaper, run);
    const bool is_revoked = leases_reap(reaper, run);
    if (run_is_in_cluster(run)) {
        const struct survey survey = cluster_reap(reaper, &(struct run_entries){run, 1});
        if (!survey_clears(&survey, run, err))
            return false;
    }
    if (run->active_at_ms && run->resources.count == 0)
        return fail(err, REASON_ISOLATION, "the run has no cgroup by which to stop it");
    return (is_empty && is_revoked) || fail(err, REASON_ISOLATION, "a part of the run is left");
}

static void report_ending(const struct reaper *reaper, struct pool *pool, struct run_entry *run)
{
    const struct reaped thing = thing_of_run(run, "run", run->key);
    if (!run_entry_read(pool, run)) {
        report(reaper, thing, OUTCOME_FAILED, strerror(errno));
    } else if (faccessat(run->record.state->fd, run->record.live_name, F_OK, 0) != 0) {
        const char *status = doc_text(run->end, "status");
        report(reaper, thing, OUTCOME_GONE,
               status ? pool_printf(pool, "it ended as %s", status) : NULL);
    }
}

static void await_end(struct reaper *reaper, struct pool *pool, struct run_entry *run)
{
    const struct reaped thing = thing_of_run(run, "run", run->key);
    const int64_t grace_ms = MIN(RUNNER_GRACE_MS, reaper->options.wait_ms);
    const int64_t deadline_ms = steady_ms() + reaper->options.wait_ms;
    struct error err = {REASON_STATE, "its record cannot be read"};
    bool is_stopped = false;
    if (!await_unlocked(run->record.fd, steady_ms() + grace_ms) && run_entry_read(pool, run) &&
        run->is_live)
        is_stopped = stop_from_outside(reaper, run, &err);

    if (await_unlocked(run->record.fd, is_stopped ? steady_ms() + grace_ms : deadline_ms))
        report_ending(reaper, pool, run);
    else if (is_stopped)
        report(reaper, thing, OUTCOME_STOPPED, "its runner has not answered, and will report it");
    else
        report(reaper, thing, OUTCOME_ASKED,
               pool_printf(pool, "its runner has not answered, and %s", err.message));
}

static void cancel_one(struct reaper *reaper, const struct run_entry *listed)
{
    AUTO_POOL struct pool pool = {0};
    const struct reaped thing = thing_of_run(listed, "run", listed->key);
    AUTO_RUN struct run_entry run = *listed;
    if (reaper->options.is_dry_run) {
        report(reaper, thing, OUTCOME_DUE, NULL);
    } else if (!run_open(&pool, &run)) {
        if (errno == ENOENT)
            report(reaper, thing, OUTCOME_GONE, "it had just ended");
        else if (errno != EAGAIN) /* that is an orphan, which orphans_reap takes next */
            report(reaper, thing, OUTCOME_FAILED, strerror(errno));
    } else if (run.is_live) {
        json_auto_t *asked = run_audit_record(&run, "cancel");
        (void)run_log(reaper, &run, asked); /* a full disk never blocks a teardown */
        if (cancel_mark(run.record.fd))
            await_end(reaper, &pool, &run);
        else
            report(reaper, thing, OUTCOME_FAILED, strerror(errno));
    }
}

bool runs_cancel(struct reaper *reaper, const struct run_entries *runs, struct error *err)
{
    const char *id = reaper->options.cancel_id;
    if (runs->count == 0)
        return fail(err, REASON_BAD_INPUT,
                    "--cancel: %s has no active run %.256s; see sbx-audit --active",
                    reaper->state.path, id);
    for (size_t i = 1; i < runs->count; i++)
        if (strcmp(runs->items[i].tenant_id, runs->items[0].tenant_id) != 0)
            return fail(err, REASON_BAD_INPUT,
                        "--cancel: several tenants have a run %.256s; name one with --tenant", id);
    for (size_t i = 0; i < runs->count; i++)
        if (runs->items[i].is_live)
            cancel_one(reaper, &runs->items[i]);
    return true;
}
