/* A sandbox's own life, before and after its job. */
#include <poll.h>

#include "backend/local/diagnosis.h"
#include "backend/local/template.h"
#include "backend/local/workdir/workdir.h"
#include "core/base/clock.h"
#include "sandbox/jail/backoff.h"
#include "sandbox/jail/template.h"

enum { FREEZE_WAIT_MS = 10000, FREEZE_REPEAT_TRIES = 20 };

void local_explain_gone(bool was_running, struct error *err)
{
    error_set(err, was_running ? REASON_RUNNER_LOST : REASON_ISOLATION,
              "something outside killed the sandbox %s the program started",
              was_running ? "after" : "before");
}

/* Until there is a job, the only news is that the sandbox was created, has failed or is gone. */
static void take_early_reports(struct local_sandbox *sandbox)
{
    struct jail_report report;
    while (!sandbox->job && sandbox->phase != PHASE_ENDED &&
           jail_receive(&sandbox->jail, &report)) {
        sandbox->base.pty = sandbox->jail.pty;
        if (report.event == JAIL_TERMINAL)
            continue;
        sandbox->phase = report.event == JAIL_CREATED ? PHASE_CREATED : PHASE_ENDED;
        if (report.event == JAIL_FAILED)
            failure_explain(&report, &sandbox->failure);
        else if (report.event == JAIL_GONE)
            local_explain_gone(false, &sandbox->failure);
        if (sandbox->base.template && report.event != JAIL_GONE)
            local_sandbox_of(sandbox->base.template)->as_template.has_failed_sandbox =
                report.event == JAIL_FAILED;
        if (report.event == JAIL_CREATED && sandbox->base.is_forked &&
            sandbox->jail_spec.is_sampled)
            sampler_note_inherited(&sandbox->sampler, sandbox->jail.proc_fd);
    }
}

/* If so, init is exiting by itself. That takes a while, and can overlap all that is left to do. */
bool local_is_only_init_left(const struct local_sandbox *sandbox)
{
    return sandbox->end.event == JAIL_ENDED && !sandbox->end.has_survivors && !sandbox->may_be_kept;
}

void local_kill_all(struct local_sandbox *sandbox)
{
    if (sandbox->is_stopped || local_is_only_init_left(sandbox))
        return;
    sandbox->is_stopped = true;
    jail_kill(&sandbox->jail);
    sandbox->is_kept = false;
    cgroups_lift_cpu_limit(&sandbox->cgroups);
    if (sandbox->attach_cgroups)
        cgroups_lift_cpu_limit(sandbox->attach_cgroups);
    (void)!jail_wait(&sandbox->jail, DEATH_WAIT_MS);
}

bool local_check_dead(struct local_sandbox *sandbox, struct error *err)
{
    return local_is_only_init_left(sandbox) || sandbox->is_kept || jail_wait(&sandbox->jail, 0) ||
           fail(err, REASON_ISOLATION, "a process of the sandbox is stuck in the kernel");
}

static bool set_limits(struct local_sandbox *sandbox, struct error *err)
{
    sandbox->is_limited =
        sandbox->is_limited || cgroups_limit(&sandbox->cgroups, &sandbox->base.spec.limits, err);
    return sandbox->is_limited;
}

static bool check_alive(const struct local_sandbox *sandbox, struct error *err)
{
    if (sandbox->failure.reason == REASON_NONE)
        return true;
    *err = sandbox->failure;
    return false;
}

bool local_check_startable(struct local_sandbox *sandbox, struct error *err)
{
    return check_alive(sandbox, err) && set_limits(sandbox, err);
}

bool local_advance(struct sandbox *base, struct observation *out, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (base->spec.is_template)
        return template_advance(sandbox, out, err);
    take_early_reports(sandbox);
    *out = (struct observation){.next_ms = INT64_MAX, .is_ready = sandbox->phase == PHASE_CREATED};
    if (sandbox->phase != PHASE_CREATING)
        return local_check_startable(sandbox, err);
    if (base->template)
        out->next_ms = sandbox->launch_deadline_ms;
    return steady_ms() < out->next_ms || launch_give_up(sandbox, err);
}

static bool await_created(struct local_sandbox *sandbox, struct error *err)
{
    struct pollfd control = {sandbox->jail.control, POLLIN};
    struct observation seen;
    while (local_advance(&sandbox->base, &seen, err)) {
        if (seen.is_ready)
            return true;
        (void)poll(&control, 1, poll_timeout_until(seen.next_ms));
    }
    return false;
}

static bool create_jail(struct local_sandbox *sandbox, struct error *err)
{
    struct sandbox *base = &sandbox->base;
    if (!workdir_begin(sandbox, err) || !cgroups_make(&sandbox->cgroups, err))
        return false;
    sandbox->jail_spec.cgroups = sandbox->cgroups.entry;
    if (base->spec.is_template)
        return template_create(sandbox, err);
    struct jail_report failure;
    if (base->template && !launch_from_template(sandbox, err))
        return false;
    if (!base->template && !jail_create(&sandbox->jail_spec, &sandbox->jail, &failure))
        return failure_explain(&failure, err);
    base->events = sandbox->jail.control;
    /* While init builds the root. A fork first gets ready, which small limits would hold up. */
    return base->is_forked || set_limits(sandbox, err);
}

/* So that it can be created again, from the host. */
static bool leave_template(struct local_sandbox *sandbox, struct error *err)
{
    local_kill_all(sandbox);
    if (!local_check_dead(sandbox, err) || !cgroups_remove(&sandbox->cgroups, err))
        return false;
    jail_close(&sandbox->jail);
    sandbox->base.template = NULL;
    sandbox->base.is_forked = sandbox->is_stopped = sandbox->is_limited = false;
    sandbox->failure.reason = REASON_NONE;
    sandbox->phase = PHASE_CREATING;
    return true;
}

bool local_create(struct sandbox *base, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (!sandbox->jail_spec.view.count)
        local_finish_view(sandbox);
    if (base->spec.package_view)
        view_add_all(base->pool, &sandbox->jail_spec.view, base->spec.package_view);
    if (base->template && !base->is_warm) {
        /* A job waits for this one, and must not fail for a template's sake. */
        struct error unused;
        if (launch_is_quicker(sandbox) && create_jail(sandbox, &unused) &&
            await_created(sandbox, &unused))
            return true;
        if (!leave_template(sandbox, err))
            return false;
    }
    return create_jail(sandbox, err) && (!base->spec.has_terminal || await_created(sandbox, err));
}

bool local_assign(struct sandbox *base, const struct sandbox *wanted, const struct job *job,
                  struct error *err)
{
    struct observation seen;
    if (jail_has_lost_program(&local_sandbox_of(base)->jail)) {
        local_explain_gone(false, err);
        return false;
    }
    if (!local_advance(base, &seen, err) ||
        (job->record && !run_record_activate(job->record, &base->resources, err)))
        return false;
    base->spec = wanted->spec;
    base->owner = wanted->owner;
    return true;
}

bool local_await_freezer(struct local_sandbox *sandbox, bool is_frozen, struct error *err)
{
    const int64_t deadline_ms = steady_ms() + FREEZE_WAIT_MS;
    for (unsigned tries = 1; !cgroups_freezer_is(&sandbox->cgroups, is_frozen); tries++) {
        /* Version 1 can miss a process that is forking, and then waits until it is told again. */
        if (tries % FREEZE_REPEAT_TRIES == 0)
            jail_freeze(&sandbox->jail, is_frozen);
        if (jail_wait(&sandbox->jail, 0)) { /* no process is left that could run */
            take_early_reports(sandbox);
            return check_alive(sandbox, err);
        }
        if (steady_ms() >= deadline_ms)
            return fail(err, REASON_ISOLATION, "the sandbox did not %s within %d s",
                        is_frozen ? "freeze" : "thaw", FREEZE_WAIT_MS / 1000);
        back_off(tries);
    }
    return true;
}

/* init takes orders only once the program is in its cgroups, so none of it can be missed. */
static bool set_frozen(struct local_sandbox *sandbox, bool is_frozen, struct error *err)
{
    if (!sandbox->cgroups.can_freeze)
        return fail(err, REASON_ISOLATION, "the sandbox was made without a freezer");
    jail_freeze(&sandbox->jail, is_frozen);
    if (local_await_freezer(sandbox, is_frozen, err))
        return true;
    jail_freeze(&sandbox->jail, false);
    return false;
}

bool local_freeze(struct sandbox *base, struct error *err)
{
    return set_frozen(local_sandbox_of(base), true, err);
}

bool local_thaw(struct sandbox *base, struct error *err)
{
    return set_frozen(local_sandbox_of(base), false, err);
}

static void reap_init(void *jail)
{
    (void)!jail_wait(jail, DEATH_WAIT_MS);
    jail_close(jail);
}

bool local_destroy(struct sandbox *base, struct error *err)
{
    enum { FORK_WAIT_MS = 200 };
    struct local_sandbox *sandbox = local_sandbox_of(base);
    /* A kill in the middle of a fork would cost the template its life. */
    if (base->is_forked && sandbox->phase == PHASE_CREATING)
        (void)poll(&(struct pollfd){sandbox->jail.control, POLLIN}, 1, FORK_WAIT_MS);
    local_kill_all(sandbox);
    change_tracker_free(sandbox->live.tracker);
    sandbox->live.tracker = NULL;
    jail_close_root(&sandbox->jail);
    workdir_close(sandbox);
    for (size_t i = 0; i < LEN(sandbox->unflushed); i++)
        buf_free(&sandbox->unflushed[i]);
    pool_adopt(base->pool, &sandbox->jail, reap_init);
    const bool has_no_others =
        !sandbox->attach_cgroups || cgroups_remove(sandbox->attach_cgroups, err);
    return cgroups_remove(&sandbox->cgroups, err) && has_no_others &&
           local_check_dead(sandbox, err);
}
