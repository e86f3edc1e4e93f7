#include "run/lifecycle/lifecycle.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/clock.h"
#include "core/base/tool_name.h"
#include "core/os/cancel.h"
#include "core/os/drain.h"
#include "run/install/install.h"
#include "run/job/ending.h"
#include "run/job/runtime_hooks.h"
#include "run/job/sandbox.h"
#include "run/job/scan.h"
#include "run/lifecycle/retention.h"
#include "run/lifecycle/run.h"
#include "run/lifecycle/step.h"
#include "run/live/live.h"
#include "run/network/access.h"
#include "run/pool/warm_pool.h"
#include "run/supervise/stdio_plan.h"
#include "run/supervise/supervise.h"

static bool is_wanted(struct run *run)
{
    if (cancel_cause() || drain_has_begun())
        ending_by_cancellation(&run->result, "before it started");
    return run->result.ending.reason == REASON_NONE;
}

static bool check_live(const struct job *job, struct error *err)
{
    if (!job->live)
        return true;
    const struct live_session session = {step_session(job), step_last_stored(job),
                                         step_number(job)};
    return live_check(job, &session, err);
}

/* A step that sbx-reap cancels while it waits is used up, as any run that it cancels is. */
static bool take_turn(struct run *run, struct error *err)
{
    const struct lifecycle *lifecycle = run->lifecycle;
    if (step_open(&run->job, &lifecycle->state, lifecycle->backend->highest_tier, run->task,
                  run->waiter, err))
        return check_live(&run->job, err);
    return err->reason == REASON_CANCELLED && waiter_is_cancelled(run->waiter);
}

/* A contract that a drain kept from starting is not used up, so that it can be sent again. */
static void close_record(struct run *run, bool has_started)
{
    if (!has_started && drain_has_begun() && run->result.ending.reason == REASON_CANCELLED &&
        !cancel_is_marked(run->record.fd))
        run_record_discard(&run->record);
    else
        run_record_close(&run->record,
                         run->result.is_cleanup_pending ? SOMETHING_LEFT : NOTHING_LEFT);
}

static bool claim(struct run *run, struct error *err)
{
    const struct lifecycle *lifecycle = run->lifecycle;
    const struct identity *who = &run->contract.request.identity;
    const struct run_claim claim = {who->tenant_id,
                                    run->contract.digest + strlen(DIGEST_PREFIX),
                                    who->execution_id,
                                    tool_name(),
                                    run->contract.expires_at_ms,
                                    who->subject,
                                    who->trace_id,
                                    risk_names[run->contract.request.risk],
                                    .traceparent = who->traceparent,
                                    .policy_path = run->job.policy->path};
    *err = lifecycle->state_err;
    const bool ok =
        err->reason == REASON_NONE && take_turn(run, err) &&
        (run->is_claimed || run_record_claim(&lifecycle->state, &claim, &run->record, err));
    waiter_unlist(run->waiter);
    if (!ok || run->is_claimed)
        return ok;
    run->is_claimed = true;
    task_set_claimed(run->task, run->contract.created_at_ms);
    if (!run->contract.queued_at_ms)
        run->contract.queued_at_ms = unix_ms();
    cancel_heed_mark(run->record.fd);
    attach_server_open(&run->attach, &run->job, TARGET_RUN);
    return true;
}

/* It never holds the tenant's slot while it waits for the runner's, or the other way round. */
static bool wait_for_slot(struct run *run, struct error *err)
{
    enum { RETRY_MS = 10 };
    const struct tenant *tenant = run->authority.tenant;
    const int64_t count = tenant ? tenant->max_concurrent : 0;
    task_set_max_concurrent(run->task, count);
    /* Without a count, it can still be paused from when an earlier policy had one. */
    for (bool has_waited = false;; has_waited = true, cancel_poll(NULL, 0, RETRY_MS)) {
        bool is_taken = true;
        if (!is_wanted(run) || !contract_check_expiry(&run->contract, err) ||
            !job_check_policy(&run->job, err) ||
            (count && !tenant_slot_try(&run->lifecycle->state, tenant->id, count, &run->slot,
                                       &is_taken, err)))
            return false;
        if (!is_taken)
            task_pause(run->task);
        else if (task_resume(run->task))
            return (!count && !has_waited) || gate_check(&run->gate, err);
        else
            tenant_slot_release(&run->slot);
    }
}

/* With the time that it lay unread in the runner's input. */
static int64_t queue_ms(const struct run *run)
{
    const int64_t sent_ms = MAX(run->item->sent_after_ms, run->contract.created_at_ms);
    return MAX(steady_ms() - run->read_ms, unix_ms() - sent_ms);
}

static bool is_stream(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISCHR(info.st_mode);
}

/* Makes nothing, so a contract that this host cannot serve is not used up. NULL on failure. */
static struct sandbox *plan(struct run *run)
{
    struct job *job = &run->job;
    job->request = run->contract.request;
    if (!stdio_plan(job, &run->lifecycle->relay, &run->result.ending))
        return NULL;
    struct sandbox *sandbox = sandbox_plan(run->lifecycle->backend, job);
    if (!sandbox)
        return NULL;
    for (size_t i = 0; i < sandbox->env.count; i++)
        if (!pairs_get(&job->request.env, sandbox->env.items[i].name))
            POOL_PUSH(job->pool, &job->resources.env, sandbox->env.items[i]);
    runtime_hooks_provide(job, sandbox->arch);
    if (!job->request.is_live || sandbox->backend->describe)
        return sandbox;
    if (job->resources.stdin_file.len == 0 && is_stream(run->lifecycle->relay.input))
        job_warn(job, "a live step cannot read a pipe as its standard input; give it with --stdin");
    return live_plan(sandbox, job, &run->lifecycle->holder_options);
}

/* A run that may get a warm sandbox lists its resources once it knows which they are. */
static bool activate(struct run *run, struct sandbox *planned, struct error *err)
{
    struct pairs resources = {0};
    if (!planned->backend->warm_pool) {
        resources = planned->resources;
        planned->resources = (struct pairs){0};
    }
    return run_record_activate(&run->record, &resources, err) &&
           (!gate_needs_approval(&run->gate) || run_record_sync(&run->record, err));
}

static void run_in_sandbox(struct run *run, struct sandbox *planned, struct streams *streams)
{
    const struct job *job = &run->job;
    struct sandbox *sandbox = supervise(planned, job, streams);
    const int64_t dead_ms = steady_ms();
    artifacts_gather(sandbox, job, run->lifecycle->changes.diff && !sandbox->workdir);
    run->changes = changes_gather(sandbox, job, &run->lifecycle->changes);
    if (!job->live || live_may_store(job))
        step_save(sandbox, job);
    if (keeper_wants(run->lifecycle->keeper, job))
        run->failed_sandbox = sandbox;
    else
        sandbox_destroy(sandbox, job);
    run->result.timings.collect_ms += steady_ms() - dead_ms;
}

static void keep_failed_sandbox(struct run *run)
{
    if (!run->failed_sandbox)
        return;
    run->kept = keeper_take(run->lifecycle->keeper, run->failed_sandbox, &run->job, &run->attach);
    if (!run->kept)
        sandbox_destroy(run->failed_sandbox, &run->job);
}

static bool open_live(struct job *job, struct error *err)
{
    struct files stored = {0};
    return live_check_room(job, err) &&
           (!live_needs_sandbox(job) || step_stored_files(job, &stored, err)) &&
           live_open(job, &stored, err);
}

/* From the start record to the end record. */
static void carry_out(struct run *run, struct sandbox *planned, struct streams *streams)
{
    struct backend *backend = run->lifecycle->backend;
    struct job *job = &run->job;
    struct error *err = &run->result.ending;
    struct leases leases = {0};
    job->began_ms = steady_ms();
    if (step_begin(job, err) && install_packages(backend, job) && step_restore(job, err) &&
        open_live(job, err) && access_open(job, backend->highest_tier, &leases, err))
        run_in_sandbox(run, planned, streams);
    access_close(job, &leases);
    if (job->live)
        live_release(job, live_survives(job) && step_stays_live(job), step_last_stored(job));
    run->result.is_cleanup_pending |= !step_end(job, &run->cleanup_err);
    keep_failed_sandbox(run);
    live_complete_result(job);
    artifacts_deliver(job);
    changes_deliver(run->changes, job);
    record_end(run);
}

/* Plans, claims, and waits until it may start. NULL on failure. */
static struct sandbox *await_start(struct run *run)
{
    struct error *err = &run->result.ending;
    struct sandbox *planned = is_wanted(run) ? plan(run) : NULL;
    if (!planned || !access_check(&run->job, run->lifecycle->backend->highest_tier, err) ||
        !artifacts_plan(&run->job, &run->lifecycle->artifacts, &run->lifecycle->state, err) ||
        !claim(run, err))
        return NULL;
    if (planned->backend->warm_pool)
        warm_pool_prime(planned->backend->warm_pool, planned);
    /* An expired contract may owe its claim to sbx-reap, which removes the markers of such. */
    const bool may_start = (run->retained_until_ms || record_contract(run, err)) &&
                           record_cancel_order(run, err) && is_wanted(run) &&
                           contract_check_expiry(&run->contract, err) &&
                           scan_inputs(&run->job, err) && wait_for_slot(run, err);
    return may_start ? planned : NULL;
}

/* Returns whether the contract was claimed. If not, the result's ending says why. */
static bool execute(struct run *run)
{
    struct error *err = &run->result.ending;
    struct sandbox *planned = await_start(run);
    /* A run that has not started is judged by the newest policy, from the beginning. */
    while (!planned && err->reason != REASON_CANCELLED &&
           policy_watch_has_newer(run->job.watch, run->job.policy) && run_admit_again(run))
        planned = await_start(run);
    if (!run->is_claimed)
        return false;

    run->job.tap = &run->attach.tap;
    keeper_plan(run->lifecycle->keeper, &run->job);
    const bool may_start =
        planned && is_wanted(run) && activate(run, planned, err) && record_start(run, err);
    run->result.timings.queue_ms = queue_ms(run);

    struct streams streams = {run->lifecycle->relay};
    streams.relay.keeps_copy |= run->job.policy->retain_output_ms > 0;
    if (may_start)
        carry_out(run, planned, &streams);
    else
        record_no_start(run);
    attach_server_close(&run->attach);
    cancel_heed_mark(-1);
    if (!run->kept)
        close_record(run, may_start);
    tenant_slot_release(&run->slot);
    live_close(&run->job);
    step_close(&run->job);
    /* Only now, so that a slow reader holds up nothing but its own output. */
    if (may_start && !streams_close(&streams, &run->job))
        run->answer.relay_error = errno;
    (void)!retention_keep(&run->lifecycle->state, run->job.policy, &run->result,
                          &run->answer.aside);
    return true;
}

/* A dry run: nothing is claimed, started or recorded. */
static bool describe(struct run *run, struct error *err)
{
    *err = run->lifecycle->state_err;
    struct sandbox *planned = err->reason == REASON_NONE ? plan(run) : NULL;
    if (!planned)
        return false;
    sandbox_fit(planned, &run->job);
    run->answer.doc = planned->backend->describe(planned, err);
    return run->answer.doc != NULL;
}

static bool is_for_another_runner(const struct lifecycle *lifecycle, const json_t *doc)
{
    const char *tier = doc_text(doc, "tier");
    return lifecycle->forwards && tier &&
           name_index(tier_names, TIER_END, tier) > (int)lifecycle->backend->highest_tier;
}

struct answer lifecycle_answer(const struct lifecycle *lifecycle, struct pool *pool,
                               const struct source_item *item, struct task *task)
{
    json_t *doc = doc_keep(pool, item->doc);
    struct waiter waiter = waiter_of(&lifecycle->state, task ? NULL : doc, unix_ms());
    struct run run = {
        .lifecycle = lifecycle,
        .item = item,
        .task = task,
        .read_ms = task ? task->read_ms : steady_ms(),
        .waiter = task ? &task->waiter : &waiter,
        .record.fd = -1,
        .slot = {-1},
        .answer = {doc},
    };
    run_begin(&run, pool,
              identity_salvage(pool, doc ? doc : salvage_document(pool, &item->salvage)));
    struct error *err = &run.result.ending;

    bool is_admitted = false;
    if (!doc) {
        *err = item->err;
    } else if (doc_is(doc, "result")) {
        if (result_exit_code(doc, &run.answer.exit_code, err))
            return run.answer;
    } else if (contract_check_digest(doc, err)) {
        if (is_for_another_runner(lifecycle, doc))
            return run.answer;
        is_admitted = run_admit(&run, doc, err);
    }
    if (doc && err->reason == REASON_BAD_INPUT)
        error_prefix(err, "%s", item->place);
    if (lifecycle->backend->describe) {
        if (is_admitted && describe(&run, err))
            return run.answer;
    } else if (!is_admitted || !execute(&run)) {
        live_close(&run.job);
        step_close(&run.job);
        record_no_start(&run);
    }

    run.answer.doc = doc_keep(pool, result_document(&run.result));
    run.answer.exit_code = status_exit_code(result_status(&run.result), err->reason);
    const char *trouble = run.result.artifacts.trouble;
    if (!trouble && run.result.changes && run.result.changes->has_failed)
        trouble = "not all of the program's changes were delivered";
    if (trouble && result_status(&run.result) == STATUS_SUCCEEDED) {
        run.answer.exit_code = EXIT_HOST;
        run.answer.trouble = trouble;
    }
    if (run.kept) {
        json_incref(run.answer.doc);
        kept_sandbox_start(run.kept, &run.job, &run.record);
        doc_keep(pool, run.answer.doc);
    }
    return run.answer;
}
