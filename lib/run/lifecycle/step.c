#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/cancel.h"
#include "core/os/drain.h"
#include "run/job/ending.h"
#include "run/lifecycle/step_state.h"
#include "run/session/live_socket.h"

/* Of this step alone. */
static struct session_config config_of(const struct job *job, enum tier tier)
{
    const struct request *request = &job->request;
    const bool is_approved = gate_needs_approval(job->gate);
    struct session_config config = {
        job->contract->policy.version,
        job->policy->stamp.version,
        tier,
        .risk = request->is_live ? request->risk : 0,
        .has_unapproved_steps = !is_approved && !request->from_session,
        .has_approved_live_steps = is_approved && request->is_live,
    };
    struct runtime_pin pin = {tier == TIER_POD && request->is_live ? LIVE_IMAGE
                                                                   : request->language};
    if (tier == TIER_POD || request->entrypoint)
        pin.runtime = job->result->runtime;
    if (tier == TIER_LOCAL && pin.runtime)
        pin.exact_runtime = path_resolve(job->pool, pin.runtime);
    POOL_PUSH(job->pool, &config.runtimes, pin);
    return config;
}

static bool give_up_waiting(const struct job *job, struct error *err)
{
    struct session_view view;
    const bool is_known =
        session_view(job->pool, &job->step->session, &view, err) && view.step.execution_id;
    return fail(err, REASON_EXPIRED,
                "the contract expired while session %s was in use by %s; make a new one with "
                "sbx-contract --retry",
                job->step->meta.name, is_known ? view.step.execution_id : "another run");
}

/* What is left of the contract's life, which does not pass while it waits in its runner's input. */
static int64_t lifetime_left_ms(const struct contract *contract)
{
    const int64_t left_ms = contract->expires_at_ms - unix_ms();
    return contract->has_default_ttl && contract->queued_at_ms
               ? MAX(left_ms,
                     contract->expires_at_ms - MAX(contract->queued_at_ms, contract->created_at_ms))
               : left_ms;
}

/* Steps in the same runner have waited for each other before they get here. */
static bool wait_for_turn(const struct job *job, struct task *task, struct waiter *waiter,
                          struct error *err)
{
    enum { RETRY_MS = 4 };
    struct session *session = &job->step->session;
    const int64_t deadline_ms = steady_ms() + lifetime_left_ms(job->contract);
    for (bool has_waited = false;; has_waited = true) {
        if (session->lock >= 0 || session_lock_in_turn(session, &job->step->ticket)) {
            session_ticket_drop(&job->step->ticket);
            if (task_resume(task))
                return !has_waited || gate_check(job->gate, err);
        } else if (errno != EAGAIN) {
            return fail_errno(err, REASON_STATE, "cannot lock the session in %s",
                              session->state->path);
        } else if (waiter_is_cancelled(waiter)) {
            return fail(err, REASON_CANCELLED,
                        "the run was cancelled while it waited for its session, by sbx-reap");
        } else if (steady_ms() >= deadline_ms) {
            return give_up_waiting(job, err);
        } else {
            waiter_list(waiter);
            task_wait_for_session(task);
        }
        cancel_poll(NULL, 0, RETRY_MS);
        if (cancel_cause() || drain_has_begun()) {
            ending_by_cancellation(job->result, "while it waited for its session");
            *err = job->result->ending;
            return false;
        }
        if (!job_check_policy(job, err))
            return false;
    }
}

static bool resume(const struct job *job, const struct session_view *view,
                   const struct session_config *config, struct error *err)
{
    struct session_step *step = job->step;
    if (view->damage.reason != REASON_NONE) {
        *err = view->damage;
        return step_cannot_resume(job, err);
    }
    /* The key has only 64 bits of the tenant's hash. */
    if (strcmp(view->meta.tenant_id, step->meta.tenant_id) != 0)
        return fail(err, REASON_SESSION, "session %s is another tenant's; choose another name",
                    step->meta.name);
    if (session_has_expired(&view->meta)) {
        error_set(err, REASON_SESSION, "it expired at %s",
                  timestamp_format(view->meta.expires_at_ms).text);
        return step_cannot_resume(job, err);
    }
    if (!session_check_config(&view->meta, config, err))
        return false;
    step->meta = view->meta;
    step->parts = view->parts;
    return step_read_ahead(job, err);
}

static bool start_afresh(const struct job *job, struct error *err)
{
    struct session_step *step = job->step;
    step->expired_at_ms = tombstone_read(&step->session);
    /* Its own lock is already in the store, so runs that start together cannot all slip through. */
    AUTO_POOL struct pool scratch = {0};
    struct sessions own;
    if (!sessions_list(&scratch, step->session.state, step->meta.tenant_id, NULL, &own, err))
        return false;
    return (int64_t)own.count <= job->policy->sessions.max_count ||
           fail(err, REASON_SESSION,
                "session %s would pass the policy's sessions.max_count of %" PRId64
                " for the tenant; sbx-reap removes those that expired, and with --session another",
                step->meta.name, job->policy->sessions.max_count);
}

/* It takes no lock: what it has mapped stays whole, whatever steps and sbx-reap do meanwhile. */
static bool open_copy(const struct job *job, const struct session_config *config, struct task *task,
                      struct error *err)
{
    const struct session_step *step = job->step;
    struct session_view view;
    if (!session_view(job->pool, &step->session, &view, err))
        return false;
    task_leave_session(task);
    if (view.damage.reason != REASON_NONE || view.meta.steps > 0)
        return resume(job, &view, config, err);
    const int64_t expired_at_ms = tombstone_read(&step->session);
    if (expired_at_ms)
        error_set(err, REASON_SESSION, "it expired at %s", timestamp_format(expired_at_ms).text);
    else
        error_set(err, REASON_SESSION,
                  "tenant %.64s has stored no step under that name; see sbx-audit --sessions",
                  step->meta.tenant_id);
    return step_cannot_resume(job, err);
}

static bool open_own(const struct job *job, const struct session_config *config, struct task *task,
                     struct waiter *waiter, struct error *err)
{
    const struct session_step *step = job->step;
    struct session_view view;
    if (!wait_for_turn(job, task, waiter, err))
        return false;
    if (!job->request.is_live && session_is_live(&step->session))
        return fail(err, REASON_SESSION,
                    "session %s is live, and its sandbox would not see what this step changed; add "
                    "--live, or work on a copy of its files with --from-session %s",
                    step->meta.name, step->meta.name);
    return session_view(job->pool, &step->session, &view, err) &&
           (view.is_stored ? resume(job, &view, config, err) : start_afresh(job, err));
}

bool step_open(struct job *job, const struct state *state, enum tier tier, struct task *task,
               struct waiter *waiter, struct error *err)
{
    const struct request *request = &job->request;
    const char *name = request_source_session(request);
    if (!name)
        return true;
    const char *tenant_id = request->identity.tenant_id;
    const struct session_config config = config_of(job, tier);
    const struct session_step *earlier = job->step;          /* from before the policy changed */
    if (earlier && earlier->number && request->from_session) /* later steps may have begun */
        return session_check_config(&earlier->meta, &config, err);
    struct session_step *step = job->step = pool_alloc(job->pool, 1, sizeof *step);
    *step = (struct session_step){
        earlier ? earlier->session : session_named(state, tenant_id, name),
        earlier ? earlier->ticket : (struct session_ticket){-1}, .meta = {name, tenant_id},
        .pin_name = config.runtimes.items->language};
    if (!(request->from_session ? open_copy(job, &config, task, err)
                                : open_own(job, &config, task, waiter, err)))
        return false;
    step->number = step->meta.steps + 1;
    step->next = (struct session_metadata){
        name, tenant_id, job->result->identity.execution_id,
        .language = step->meta.language ?: request->language,
        .config = session_join_config(job->pool, &step->meta.config, &config)};
    return true;
}

const struct session *step_session(const struct job *job)
{
    return &job->step->session;
}

int64_t step_number(const struct job *job)
{
    return job->step->number;
}

const char *step_last_stored(const struct job *job)
{
    return job->step->meta.execution_id;
}

static json_t *record_of(const struct job *job, enum session_state state)
{
    return doc_keep(job->pool, session_audit_record(job->result, &job->step->meta, state));
}

bool step_begin(const struct job *job, struct error *err)
{
    struct session_step *step = job->step;
    if (!step)
        return true;
    const bool is_resumed = job->result->session.is_resumed = step->meta.steps > 0;
    if (job->request.from_session)
        return true;
    step->next.time_ms = unix_ms();
    if (!session_mark_dirty(&step->session, &step->next))
        return fail_errno(err, REASON_STATE, "cannot write to %s", step->session.state->path);
    json_t *const records[] = {record_of(job, SESSION_RESUMED), record_of(job, SESSION_ACTIVE)};
    return job_audit(job, records + !is_resumed, 1 + is_resumed, err);
}

static void complete_result(const struct job *job)
{
    const struct session_step *step = job->step;
    struct result *result = job->result;
    if (step->expired_at_ms) {
        const char *clause =
            pool_printf(job->pool, "session %s had expired at %s, so this step started empty",
                        step->meta.name, timestamp_format(step->expired_at_ms).text);
        ending_add_clause(result, clause);
        strings_add(job->pool, &result->warnings, clause);
    }
    if (result->usage.memory_peak_bytes >= 0)
        result->usage.memory_peak_bytes += step->restored_bytes;
    if (step->restored_bytes && result->ending.reason == REASON_MEMORY) {
        const int64_t left = job->request.limits.of[LIMIT_MEMORY];
        ending_add_clause(
            result, pool_printf(job->pool, "that is what the session's files, at %s, leave of %s",
                                quantity_format(step->restored_bytes, UNIT_BYTES).text,
                                quantity_format(left + step->restored_bytes, UNIT_BYTES).text));
    }
}

bool step_end(const struct job *job, struct error *err)
{
    const struct session_step *step = job->step;
    if (!step)
        return true;
    const struct session_metadata *meta = &step->meta;
    struct session_outcome *outcome = &job->result->session;
    outcome->name = meta->name;
    outcome->steps = meta->steps;
    outcome->size = meta->size;
    outcome->files = meta->files;
    outcome->expires_at_ms = meta->expires_at_ms;
    outcome->risk = job->request.is_live ? step->next.config.risk : meta->config.risk;
    complete_result(job);
    if (job->request.from_session)
        return true;
    if (!session_remove(&step->session, SESSION_STAGED))
        return fail_errno(err, REASON_STATE, "cannot remove the session's staged file");
    json_t *record = record_of(job, step->stays_live      ? SESSION_IDLE
                                    : meta->expires_at_ms ? SESSION_SUSPENDED
                                                          : SESSION_DESTROYED);
    return job_audit(job, &record, 1, err) &&
           (session_mark_clean(&step->session) ||
            fail_errno(err, REASON_STATE, "cannot mark the session's step as ended"));
}

void step_close(const struct job *job)
{
    if (!job->step)
        return;
    session_ticket_drop(&job->step->ticket);
    session_unlock(&job->step->session);
}
