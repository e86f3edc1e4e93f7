#include "run/job/job.h"

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "run/job/audit_critical.h"
#include "run/job/ending.h"

/* The wall clock covers the start too, unless that has a budget of its own. */
struct deadline job_deadline(const struct job *job, int64_t running_ms)
{
    const struct limits *limits = &job->request.limits;
    struct deadline deadline = {LIMIT_WALL_CLOCK, job->began_ms};
    if (limits->of[LIMIT_START_TIMEOUT] && running_ms)
        deadline.from_ms = running_ms;
    else if (limits->of[LIMIT_START_TIMEOUT])
        deadline.limit = LIMIT_START_TIMEOUT;
    deadline.at_ms = deadline.from_ms + limits->of[deadline.limit];
    return deadline;
}

int64_t start_deadline_ms(const struct job *job)
{
    return job_deadline(job, 0).at_ms;
}

bool start_is_called_off(const struct job *job)
{
    const struct deadline deadline = job_deadline(job, 0);
    const int64_t now = steady_ms();
    if (now >= deadline.at_ms)
        ending_by_limit(job, deadline.limit, now - deadline.from_ms);
    else if (cancel_cause())
        ending_by_cancellation(job->result, "as it started");
    return now >= deadline.at_ms || cancel_cause();
}

bool job_check_policy(const struct job *job, struct error *err)
{
    return !policy_watch_has_newer(job->watch, job->policy) ||
           fail(err, REASON_POLICY, "the policy changed while the run waited");
}

bool job_check_tenant(const struct job *job, struct error *err)
{
    if (!policy_watch_has_newer(job->watch, job->policy))
        return true;
    const struct policy *now = policy_watch_last(job->watch, job->pool);
    if (policy_check_tenant(now, job->request.identity.tenant_id, err))
        return true;
    job->result->runner_policy = now->stamp;
    return false;
}

bool job_audit(const struct job *job, json_t *const records[], size_t count, struct error *err)
{
    return audit_append(job->record->state, records, count, durability_for(job->request.risk), err);
}

void job_warn(const struct job *job, const char *warning)
{
    strings_add_once(job->pool, &job->result->warnings, warning);
}
