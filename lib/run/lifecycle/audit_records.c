/* What the audit log is told of a run: its start, and its end or its refusal. */
#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "run/job/audit_critical.h"
#include "run/job/ending.h"
#include "run/lifecycle/invocation.h"
#include "run/lifecycle/run.h"
#include "state/retained_contract.h"
#include "state/run_end.h"

/* For records of which the first is the run's last word. */
static bool audit_end(const struct run *run, json_t *const records[], size_t count,
                      struct error *err)
{
    const struct lifecycle *lifecycle = run->lifecycle;
    const enum durability durability = durability_for(run->contract.request.risk);
    if (lifecycle->state_err.reason != REASON_NONE) {
        *err = lifecycle->state_err;
        return false;
    }
    return run->record.fd < 0 ? audit_append(&lifecycle->state, records, count, durability, err)
                              : run_end_log(&run->record, records, count, durability, err);
}

bool record_contract(struct run *run, struct error *err)
{
    const int64_t keep_ms = run->job.policy->retain_contracts_ms;
    if (!keep_ms)
        return true;
    run->retained_until_ms = unix_ms() + keep_ms;
    return retained_contract_write(&run->lifecycle->state, run->item->doc, run->retained_until_ms,
                                   run_is_critical(&run->job), err);
}

bool record_cancel_order(struct run *run, struct error *err)
{
    struct cancel_order order;
    if (!waiter_find_order(run->job.pool, run->waiter, &order, err))
        return false;
    if (!order.time_ms)
        return true;
    json_auto_t *record = result_record_head(&run->result, "cancel");
    cancel_order_put(record, &order);
    if (cancel_is_first(run->record.fd))
        (void)!job_audit(&run->job, &record, 1, &run->answer.aside);
    return cancel_mark(run->record.fd) || fail_errno(err, REASON_STATE, "cannot cancel the run");
}

/* sbx-reap marks a run while it has the log locked, so no start follows a cancel record. */
static bool audit_start(struct run *run, json_t *record, struct error *err)
{
    CLEANUP(audit_writer_close) struct audit_writer writer;
    if (!audit_prepare(&run->lifecycle->state, &record, 1, &writer, err))
        return false;
    if (!cancel_is_marked(run->record.fd))
        return audit_commit(&writer, durability_for(run->job.request.risk), err);
    ending_by_cancellation(&run->result, "before it started");
    *err = run->result.ending;
    return false;
}

bool record_start(struct run *run, struct error *err)
{
    const struct contract *contract = &run->contract;
    const struct request *request = &contract->request;
    json_auto_t *record = result_record_head(&run->result, "start");
    put_text(record, "code_sha256", contract->code_sha256.hex);
    invocation_put(record, run->job.policy, request);
    if (run->retained_until_ms)
        put_time(record, "retained_until", run->retained_until_ms);
    put_text(record, "retry_of", contract->retry_of);
    put_text(record, "language", request->language);
    put_text(record, "runtime", run->result.runtime);
    put_text(record, "effect", effect_names[request->effect]);
    put_text(record, "risk", risk_names[request->risk]);
    put_strings(record, "waive", &request->waive);
    if (request->session)
        put_text(record, "session", request->session);
    if (request->is_live)
        put(record, "live", json_true());
    if (request->from_session)
        put_text(record, "from_session", request->from_session);
    put_text(record, "tier", tier_names[contract->tier]);
    limits_put(put_object(record, "limits"), &request->limits);
    put(record, "grants", json_incref(contract->grants));
    gate_put(record, &run->gate);
    enforcement_put(record, &run->result.enforcement);
    policy_stamp_put(record, "policy", &contract->policy);
    return audit_start(run, record, err);
}

void record_end(struct run *run)
{
    struct result *result = &run->result;
    json_auto_t *end = result_record(result, "end");
    put_text(end, "runtime", result->runtime); /* a pod knows its image's digest only now */
    json_auto_t *cleanup = result_cleanup_record(result, &run->cleanup_err);
    if (result->is_cleanup_pending)
        run->answer.aside = run->cleanup_err;
    /* The clean-up of a kept sandbox is logged once that is gone. */
    if (!audit_end(run, (json_t *const[]){end, cleanup}, run->kept ? 1 : 2, &run->answer.aside)) {
        error_prefix(&run->answer.aside, "the end of the run is not in the audit log");
        result->is_cleanup_pending = true;
    }
}

void record_no_start(struct run *run)
{
    run->result.enforcement = (struct enforcement){0};
    run->result.runtime = NULL;
    bool is_refusal = result_status(&run->result) == STATUS_REJECTED;
    json_auto_t *record = result_record(&run->result, is_refusal ? "refusal" : "end");
    struct error err;
    if (!audit_end(run, &record, 1, &err) && run->result.ending.reason != REASON_STATE)
        error_set(&run->answer.aside, err.reason, "this is not in the audit log: %.900s",
                  err.message);
}
