/* Which policy judges a contract, and whether that lets it run. */
#include <string.h>

#include "contract/seal/demands.h"
#include "core/base/tool_name.h"
#include "run/lifecycle/run.h"
#include "run/live/live.h"

static bool pass_gate(struct run *run, json_t *doc, struct error *err)
{
    const struct trust_policy *trust = &run->job.policy->trust;
    run->gate = (struct gate){run->job.pool, trust, &run->contract, run->job.state_id};
    run->job.gate = &run->gate;
    if (gate_needs_approval(&run->gate) && run->lifecycle->state_err.reason != REASON_NONE) {
        *err = run->lifecycle->state_err;
        return false;
    }
    if (!gate_open(&run->gate, doc, err) || !gate_check(&run->gate, err))
        return false;
    if (run->gate.signatures.count > 0 && !trust->lists_issuers)
        error_set(&run->answer.aside, REASON_SIGNATURE,
                  "the contract is signed, but the policy has no trust.issuers, so it would run "
                  "unsigned too");
    return true;
}

static bool refuse_tier(const struct contract *contract, struct error *err)
{
    const struct request *request = &contract->request;
    const char *cause = request->arch || request->gpus ? " with a placement" : "";
    const char *name;
    json_t *rules;
    json_object_foreach (contract->grants, name, rules)
        if (json_object_get(rules, "cidrs"))
            cause = " with a range of addresses";
    return fail(err, REASON_TIER,
                "a contract of %s risk%s must run at the %s tier, which %s is not; give it to "
                "sbx-pod%s",
                risk_names[request->risk], cause, tier_names[contract->tier], tool_name(),
                strcmp(tool_name(), "sbx-run") == 0 ? ", or pass it on with --forward" : "");
}

/* The demands of this runner's own earlier policy went with it, or raising a limit would refuse all
 * that is queued. */
static bool check_demands(const struct run *run, struct error *err)
{
    const struct contract *contract = &run->contract;
    return policy_watch_has_replaced(run->job.watch, &contract->policy, contract->created_at_ms) ||
           demands_check(run->job.pool, contract->demands, run->job.policy, &contract->request,
                         &run->authority, run->lifecycle->backend->highest_tier, err);
}

bool run_admit(struct run *run, json_t *doc, struct error *err)
{
    const struct lifecycle *lifecycle = run->lifecycle;
    struct contract *contract = &run->contract;
    const int64_t queued_at_ms = contract->queued_at_ms; /* of an earlier admission */
    run->result.contract_digest = doc_text(doc, "digest");
    if (!contract_open(run->job.pool, doc, contract, err))
        return false;
    result_identify(&run->result, contract);
    contract->queued_at_ms = queued_at_ms ?: run->task ? run->task->backlog_ms : 0;
    run->job.policy = policy_for_tenant(run->job.policy, contract->request.identity.tenant_id);
    if (contract->tier > lifecycle->backend->highest_tier)
        return refuse_tier(contract, err);
    return contract_verify(run->job.pool, run->job.policy, contract, &run->authority, err) &&
           check_demands(run, err) && pass_gate(run, doc, err);
}

static const struct policy *policy_in_force(const struct run *run, struct pool *pool)
{
    if (run->task && run->task->refusing_policy)
        return policy_hold(pool, run->task->refusing_policy);
    const struct policy *first = run->lifecycle->policy;
    const struct policy *now = policy_watch_get(run->lifecycle->watch, pool);
    return now->version == first->version ? first : now;
}

void run_begin(struct run *run, struct pool *pool, struct identity identity)
{
    const struct lifecycle *lifecycle = run->lifecycle;
    run->job = (struct job){
        .pool = pool,
        .policy = policy_in_force(run, pool),
        .state_id = lifecycle->state.id ? lifecycle->state.id : "none",
        .contract = &run->contract,
        .authority = &run->authority,
        .result = &run->result,
        .cleanup_err = &run->cleanup_err,
        .record = &run->record,
        .watch = lifecycle->watch,
    };
    run->result = result_new(identity);
    run->result.runner_policy = run->job.policy->stamp;
}

bool run_admit_again(struct run *run)
{
    struct session_step *step = run->job.step;
    live_close(&run->job);
    tenant_slot_release(&run->slot);
    run_begin(run, run->job.pool, run->result.identity);
    run->job.step = step;
    return run_admit(run, run->item->doc, &run->result.ending);
}
