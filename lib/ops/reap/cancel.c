/* --cancel and --cancel-all. First the order, so that nothing more starts; then a mark on every
 * run, so that they stop together; and only then any waiting. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "contract/result/result.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "ops/reap/pass.h"
#include "state/waiter.h"

enum { RUNNER_GRACE_MS = 2000 };

struct marked_run {
    struct run_entry run; /* with its record open */
    bool is_stopped;      /* from outside */
    const char *why_not;
};

struct cancellation {
    struct reaper *reaper;
    struct pool pool;
    struct waiters waiters;
    bool is_log_lost; /* so it is not tried again: a full disk or a stuck lock delays no teardown */
    json_t *seen;     /* the runs that were taken in hand, by their keys and by their ids */
    struct {
        struct marked_run *items;
        size_t count;
    } marked;
};

static void cancellation_free(struct cancellation *cancel)
{
    for (size_t i = 0; i < cancel->marked.count; i++)
        fd_close(&cancel->marked.items[i].run.record.fd);
    pool_free(&cancel->pool);
}

static int64_t grace_deadline_ms(const struct reaper *reaper)
{
    return steady_ms() + MIN(RUNNER_GRACE_MS, reaper->wait_ms);
}

static bool waiters_select(const struct reaper *reaper, struct pool *pool, struct waiters *out,
                           struct error *err)
{
    struct waiters all;
    *out = (struct waiters){0};
    if (!waiters_list(pool, &reaper->state, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (is_selected(reaper, all.items[i].tenant_id, all.items[i].execution_id))
            POOL_PUSH(pool, out, all.items[i]);
    return true;
}

static void mark_run(struct cancellation *cancel, struct run_entry run)
{
    const struct reaper *reaper = cancel->reaper;
    const struct reaped thing = thing_of_run(&run, "run", run.key);
    if (reaper->is_dry_run) {
        report(reaper, thing, OUTCOME_DUE, NULL);
    } else if (!run_open(&cancel->pool, &run)) {
        if (errno == ENOENT)
            report(reaper, thing, OUTCOME_GONE, "it had just ended");
        else if (errno != EAGAIN) /* that is an orphan, which is taken next */
            report(reaper, thing, OUTCOME_FAILED, strerror(errno));
    } else if (run.is_live) {
        json_auto_t *asked = run_audit_record(&run, "cancel");
        cancel_order_put(asked, &reaper->order);
        if (cancel_is_first(run.record.fd) && !cancel->is_log_lost)
            cancel->is_log_lost = !run_log_and_mark(reaper, &run, asked);
        if (cancel_mark(run.record.fd)) {
            POOL_PUSH(&cancel->pool, &cancel->marked, ((struct marked_run){run}));
            return;
        }
        report(reaper, thing, OUTCOME_FAILED, strerror(errno));
    }
    fd_close(&run.record.fd);
}

/* Nothing of the tenant's has run in these, and its later requests can use them. */
static bool is_unused_sandbox(const struct run_entry *run)
{
    return run->is_warm &&
           (starts_with(run->execution_id, "idle_") || starts_with(run->execution_id, "template_"));
}

/* In this order. A run that ends frees its slot for one that waits, and a step must have its mark
 * before its live sandbox dies. */
enum mark_pass { PASS_WAITING, PASS_STARTED, PASS_SANDBOXES, PASS_COUNT };

static enum mark_pass pass_of(const struct run_entry *run)
{
    return run->is_warm ? PASS_SANDBOXES : run->active_at_ms ? PASS_STARTED : PASS_WAITING;
}

/* Each pass lists anew, so the last finds a sandbox that a step made before it had its mark. */
static bool mark_runs(struct cancellation *cancel, enum mark_pass pass, struct error *err)
{
    struct run_entries runs;
    if (!runs_select(cancel->reaper, &runs, err))
        return false;
    for (size_t i = 0; i < runs.count; i++) {
        const struct run_entry *run = &runs.items[i];
        if (!run->is_live || json_object_get(cancel->seen, run->key) || pass_of(run) != pass ||
            (cancel->reaper->cancels_all && is_unused_sandbox(run)))
            continue;
        put(cancel->seen, run->key, json_true());
        put(cancel->seen, run->execution_id, json_true());
        mark_run(cancel, *run);
    }
    return true;
}

/* Fails unless nothing of the run can act any more. */
static bool stop_from_outside(struct reaper *reaper, struct run_entry *run, struct error *err)
{
    const bool is_empty = cgroups_reap(reaper, run);
    const bool is_revoked = leases_reap(reaper, run);
    if (run_is_in_cluster(run)) {
        const struct cluster_snapshot snapshot =
            cluster_reap(reaper, &(struct run_entries){run, 1});
        if (!snapshot_shows_gone(&snapshot, run, err))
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

static void report_silence(const struct reaper *reaper, struct pool *pool,
                           const struct marked_run *marked)
{
    const struct run_entry *run = &marked->run;
    const struct reaped thing = thing_of_run(run, "run", run->key);
    if (marked->is_stopped && run->is_warm && starts_with(run->execution_id, "template_"))
        report(
            reaper, thing, OUTCOME_STOPPED,
            "it makes no more sandboxes, and goes once the runs in those that it made have ended");
    else if (marked->is_stopped)
        report(reaper, thing, OUTCOME_STOPPED, "its runner has not answered, and will report it");
    else
        report(reaper, thing, OUTCOME_ASKED,
               pool_printf(pool, "its runner has not answered, and %s", marked->why_not));
}

/* A runner stops a marked run by itself. Where it does not, the run is stopped from outside, and
 * the mark tells the runner why once it looks. */
static void await_runs(struct cancellation *cancel)
{
    struct reaper *reaper = cancel->reaper;
    const int64_t deadline_ms = steady_ms() + reaper->wait_ms;
    int64_t grace_ms = grace_deadline_ms(reaper);
    for (size_t i = 0; i < cancel->marked.count; i++) {
        struct marked_run *marked = &cancel->marked.items[i];
        struct error err = {REASON_STATE, "its record cannot be read"};
        if (!await_unlocked(marked->run.record.fd, grace_ms) &&
            run_entry_read(&cancel->pool, &marked->run) && marked->run.is_live)
            marked->is_stopped = stop_from_outside(reaper, &marked->run, &err);
        marked->why_not = pool_strdup(&cancel->pool, err.message);
    }
    grace_ms = grace_deadline_ms(reaper);
    for (size_t i = 0; i < cancel->marked.count; i++) {
        struct marked_run *marked = &cancel->marked.items[i];
        if (await_unlocked(marked->run.record.fd, marked->is_stopped ? grace_ms : deadline_ms))
            report_ending(reaper, &cancel->pool, &marked->run);
        else
            report_silence(reaper, &cancel->pool, marked);
        fd_close(&marked->run.record.fd);
    }
}

/* The ids of what waits or runs, or NULL. A contract has its record before it leaves the list of
 * those that wait, so that list is read first. */
static json_t *unanswered_ids(const struct reaper *reaper)
{
    AUTO_POOL struct pool pool = {0};
    struct waiters waiters;
    struct run_entries runs;
    struct error err;
    if (!waiters_select(reaper, &pool, &waiters, &err) ||
        !run_list(&pool, &reaper->state, &runs, &err))
        return NULL;
    json_t *ids = json_object();
    for (size_t i = 0; i < waiters.count; i++)
        put(ids, waiters.items[i].execution_id, json_true());
    for (size_t i = 0; i < runs.count; i++)
        if (is_selected(reaper, runs.items[i].tenant_id, runs.items[i].execution_id))
            put(ids, runs.items[i].execution_id, json_true());
    return ids;
}

static void await_waiters(struct cancellation *cancel)
{
    const struct reaper *reaper = cancel->reaper;
    const int64_t deadline_ms = grace_deadline_ms(reaper);
    json_auto_t *left = NULL;
    for (size_t i = 0; i < cancel->waiters.count; i++) {
        const struct waiter_ids *ids = &cancel->waiters.items[i];
        const struct reaped thing = {"queued_run", ids->execution_id, DUE_CANCELLED,
                                     ids->execution_id, ids->tenant_id};
        if (json_object_get(cancel->seen, ids->execution_id))
            continue;
        while (!reaper->is_dry_run && (!left || json_object_get(left, ids->execution_id)) &&
               steady_ms() < deadline_ms) {
            usleep(POLL_INTERVAL_US);
            json_decref(left);
            left = unanswered_ids(reaper);
        }
        if (reaper->is_dry_run)
            report(reaper, thing, OUTCOME_DUE, NULL);
        else if (left && !json_object_get(left, ids->execution_id))
            report(reaper, thing, OUTCOME_GONE, NULL);
        else
            report(reaper, thing, OUTCOME_STOPPED, "it will not start, and its runner will say so");
    }
}

/* Sets `*tenant_id` to that of the run which --cancel names. */
static bool find_tenant(struct cancellation *cancel, const char **tenant_id, struct error *err)
{
    struct reaper *reaper = cancel->reaper;
    struct strings tenants = {0};
    struct run_entries runs;
    if (!runs_select(reaper, &runs, err))
        return false;
    for (size_t i = 0; i < runs.count; i++)
        strings_add_once(&cancel->pool, &tenants, runs.items[i].tenant_id);
    for (size_t i = 0; i < cancel->waiters.count; i++)
        strings_add_once(&cancel->pool, &tenants, cancel->waiters.items[i].tenant_id);
    if (tenants.count == 0)
        return fail(err, REASON_BAD_INPUT,
                    "--cancel: %s has no active run %.256s; see sbx-audit --active",
                    reaper->state.path, reaper->cancel_id);
    *tenant_id = tenants.items[0];
    return tenants.count == 1 ||
           fail(err, REASON_BAD_INPUT,
                "--cancel: several tenants have a run %.256s; name one with --tenant",
                reaper->cancel_id);
}

/* If the order cannot be written, what runs is stopped all the same. */
static void stop_queue(struct cancellation *cancel, const char *tenant_id)
{
    struct reaper *reaper = cancel->reaper;
    const struct reaped queue = {"queue", tenant_id, DUE_CANCELLED, reaper->cancel_id, tenant_id};
    struct error err;
    reaper->order.time_ms = unix_ms();
    if (!reaper->is_dry_run &&
        !cancel_order_write(&reaper->state, tenant_id, reaper->cancel_id, &reaper->order, &err)) {
        cancel->waiters.count = 0;
        report(reaper, queue, OUTCOME_FAILED,
               pool_printf(&cancel->pool, "what waits will still run: %s", err.message));
    } else if (reaper->cancels_all) {
        report(reaper, queue, reaper->is_dry_run ? OUTCOME_DUE : OUTCOME_STOPPED,
               reaper->is_dry_run ? NULL : "no contract that was sealed before now will start");
    }
}

static bool log_cancel_all(const struct reaper *reaper)
{
    const struct result result = result_new((struct identity){.tenant_id = reaper->tenant_id});
    json_auto_t *record = result_record_head(&result, "cancel_all");
    cancel_order_put(record, &reaper->order);
    struct error err;
    return log_append(&reaper->state, record, AUDIT_BUFFERED, &err) ||
           report(reaper, (struct reaped){"record", "cancel_all"}, OUTCOME_FAILED, err.message);
}

bool runs_cancel(struct reaper *reaper, struct error *err)
{
    CLEANUP(cancellation_free) struct cancellation cancel = {reaper};
    cancel.seen = doc_keep(&cancel.pool, json_object());
    const char *tenant_id = reaper->tenant_id;
    (void)fd_raise_limit();
    if (!waiters_select(reaper, &cancel.pool, &cancel.waiters, err) ||
        (reaper->cancel_id && !find_tenant(&cancel, &tenant_id, err)))
        return false;
    if (reaper->cancels_all || cancel.waiters.count > 0)
        stop_queue(&cancel, tenant_id);
    if (reaper->cancels_all && !reaper->is_dry_run)
        cancel.is_log_lost = !log_cancel_all(reaper);
    for (enum mark_pass pass = 0; pass < PASS_COUNT; pass++)
        if (!mark_runs(&cancel, pass, err))
            return false;
    await_runs(&cancel);
    await_waiters(&cancel);

    /* A cancelled run whose runner died, or could not clean up, is an orphan by now. */
    struct run_entries runs;
    if (!runs_select(reaper, &runs, err))
        return false;
    orphans_reap(reaper, &runs);
    return true;
}
