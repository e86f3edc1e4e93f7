#include "backend/local/local.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/local/diagnosis.h"
#include "backend/local/template.h"
#include "core/base/clock.h"
#include "core/os/fd.h"
#include "run/job/ending.h"
#include "run/network/proxy.h"
#include "sandbox/jail/stdout_buffer.h"
#include "sandbox/workspace/export.h"

enum { DEATH_WAIT_MS = 10000, FREEZE_WAIT_MS = 10000, FREEZE_REPEAT_MS = 20 };

/* The copy is sealed, and the runner's: the program can neither change it nor is charged for it. */
static int open_stdin_file(struct bytes content)
{
    AUTO_FD int file = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return file >= 0 && fd_write_all(file, content.data, content.len) &&
                   fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0
               ? open(path, O_RDONLY | O_CLOEXEC)
               : -1;
}

static bool open_stdio(struct local_sandbox *sandbox, int stdio[3])
{
    const struct run_resources *resources = &sandbox->job->resources;
    for (size_t i = 0; i < LEN(sandbox->unflushed); i++) {
        sandbox->output_pipes[i] = pipe_inode(stdio[1 + i]);
        sandbox->base.unsent[i] = &sandbox->unflushed[i];
    }
    if (resources->merges_output && dup3(stdio[1], stdio[2], O_CLOEXEC) < 0)
        return false;
    if (resources->stdin_file.len > 0) {
        fd_close(&stdio[0]);
        stdio[0] = open_stdin_file(resources->stdin_file);
    }
    return stdio[0] >= 0;
}

static bool check_alive(const struct local_sandbox *sandbox, struct error *err)
{
    if (sandbox->failure.reason == REASON_NONE)
        return true;
    *err = sandbox->failure;
    return false;
}

static bool send_run(struct local_sandbox *sandbox, int stdio[3], struct error *err)
{
    if (!open_stdio(sandbox, stdio))
        return fail_errno(err, REASON_ISOLATION, "cannot make the program's pipes");
    struct jail_run run = local_prepare_run(sandbox);
    memcpy(run.stdio, stdio, sizeof run.stdio);
    struct jail_report failure;
    if (jail_start(&sandbox->jail, &run, start_deadline_ms(sandbox->job), &failure))
        return true;
    if (failure.error == ETIME && start_is_called_off(sandbox->job))
        return false;
    return failure_explain(&failure, err);
}

static bool start(struct sandbox *base, const struct job *job, int stdio[3], struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    sandbox->job = job;
    const bool ok = check_alive(sandbox, err) && send_run(sandbox, stdio, err);
    for (size_t i = 0; i < 3; i++)
        fd_close(&stdio[i]);
    return ok;
}

static void explain_gone(bool was_running, struct error *err)
{
    error_set(err, was_running ? REASON_RUNNER_LOST : REASON_ISOLATION,
              "something outside killed the sandbox %s the program started",
              was_running ? "after" : "before");
}

static void take_report(struct local_sandbox *sandbox, const struct jail_report *report)
{
    const struct job *job = sandbox->job;
    switch (report->event) {
    case JAIL_LAUNCHED:
    case JAIL_SERVING:
    case JAIL_CREATED:
        sandbox->phase = PHASE_CREATED;
        return;
    case JAIL_LISTENING:
        proxy_give_listener(job, sandbox->jail.listener);
        fd_close(&sandbox->jail.listener);
        return;
    case JAIL_STARTED:
        sandbox->phase = PHASE_RUNNING;
        job->result->started_at_ms = unix_ms();
        meter_schedule(sandbox);
        return;
    case JAIL_NOT_FORKED:
        job->result->start = START_COLD;
        return;
    case JAIL_FAILED:
        job->result->started_at_ms = 0;
        failure_explain(report, &job->result->ending);
        break;
    case JAIL_ENDED:
        sandbox->end = *report;
        ending_by_status(job->result, report->wait_status);
        break;
    case JAIL_EXPIRED:
        ending_by_limit(job, LIMIT_WALL_CLOCK,
                        job->request.limits.of[LIMIT_WALL_CLOCK] + BACKSTOP_GRACE_MS);
        break;
    case JAIL_GONE:
        explain_gone(sandbox->phase == PHASE_RUNNING, &job->result->ending);
        break;
    }
    sandbox->phase = PHASE_ENDED;
}

/* Until there is a job, the only news is that the sandbox was created, has failed or is gone. */
static void take_early_reports(struct local_sandbox *sandbox)
{
    struct jail_report report;
    while (!sandbox->job && sandbox->phase != PHASE_ENDED &&
           jail_receive(&sandbox->jail, &report)) {
        sandbox->phase = report.event == JAIL_CREATED ? PHASE_CREATED : PHASE_ENDED;
        if (report.event == JAIL_FAILED)
            failure_explain(&report, &sandbox->failure);
        else if (report.event == JAIL_GONE)
            explain_gone(false, &sandbox->failure);
    }
}

static bool advance(struct sandbox *base, struct observation *out, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (base->spec.is_template)
        return template_advance(sandbox, out, err);
    take_early_reports(sandbox);
    const bool is_ready = sandbox->phase == PHASE_CREATED;
    *out = (struct observation){.next_ms = base->is_forked && !is_ready ? sandbox->fork_deadline_ms
                                                                        : INT64_MAX,
                                .is_ready = is_ready};
    return check_alive(sandbox, err) && launch_check_fork(sandbox, err);
}

static bool await_fork(struct local_sandbox *sandbox, struct error *err)
{
    struct observation seen = {0};
    while (sandbox->base.is_forked && sandbox->phase == PHASE_CREATING) {
        (void)poll(&(struct pollfd){sandbox->jail.control, POLLIN}, 1,
                   poll_timeout_until(seen.next_ms));
        if (!advance(&sandbox->base, &seen, err))
            return false;
    }
    return true;
}

static bool assign(struct sandbox *base, const struct sandbox *wanted, const struct job *job,
                   struct error *err)
{
    struct observation seen;
    if (!advance(base, &seen, err) ||
        (job->record && !run_record_activate(job->record, &base->resources, err)))
        return false;
    base->spec = wanted->spec;
    base->owner = wanted->owner;
    return true;
}

/* init takes orders only once the program is in its cgroups, so none of it can be missed. */
static bool set_frozen(struct local_sandbox *sandbox, bool is_frozen, struct error *err)
{
    if (!sandbox->cgroups.can_freeze)
        return fail(err, REASON_ISOLATION, "the sandbox was made without a freezer");
    const int64_t deadline_ms = steady_ms() + FREEZE_WAIT_MS;
    jail_freeze(&sandbox->jail, is_frozen);
    for (unsigned tries = 1; !cgroups_freezer_is(&sandbox->cgroups, is_frozen); tries++) {
        /* Version 1 can miss a process that is forking, and then waits until it is told again.
         */
        if (tries % FREEZE_REPEAT_MS == 0)
            jail_freeze(&sandbox->jail, is_frozen);
        if (jail_wait(&sandbox->jail, 1)) { /* no process is left that could run */
            take_early_reports(sandbox);
            return check_alive(sandbox, err);
        }
        if (steady_ms() >= deadline_ms) {
            jail_freeze(&sandbox->jail, false);
            return fail(err, REASON_ISOLATION, "the sandbox did not %s within %d s",
                        is_frozen ? "freeze" : "thaw", FREEZE_WAIT_MS / 1000);
        }
    }
    return true;
}

static bool freeze(struct sandbox *base, struct error *err)
{
    return set_frozen(local_sandbox_of(base), true, err);
}

static bool thaw(struct sandbox *base, struct error *err)
{
    return set_frozen(local_sandbox_of(base), false, err);
}

static struct observation observe(struct sandbox *base)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    struct jail_report report;
    while (sandbox->phase != PHASE_ENDED && jail_receive(&sandbox->jail, &report))
        take_report(sandbox, &report);
    if (sandbox->phase == PHASE_RUNNING && steady_ms() >= sandbox->next_sample_ms)
        meter_sample(sandbox);
    return (struct observation){sandbox->phase == PHASE_ENDED, sandbox->phase == PHASE_RUNNING
                                                                   ? sandbox->next_sample_ms
                                                                   : INT64_MAX};
}

/* If so, init is exiting by itself. That takes a while, and can overlap all that is left to do. */
static bool is_only_init_left(const struct local_sandbox *sandbox)
{
    return sandbox->end.event == JAIL_ENDED && !sandbox->end.has_survivors;
}

static void kill_all(struct local_sandbox *sandbox)
{
    if (sandbox->is_stopped || is_only_init_left(sandbox))
        return;
    sandbox->is_stopped = true;
    jail_kill(&sandbox->jail);
    cgroups_lift_cpu_limit(&sandbox->cgroups);
    (void)!jail_wait(&sandbox->jail, DEATH_WAIT_MS);
}

static void stop(struct sandbox *base)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    sandbox->phase = PHASE_ENDED;
    if (sandbox->jail_spec.is_sampled && sandbox->job->result->started_at_ms &&
        !is_only_init_left(sandbox))
        meter_sample(sandbox);
    kill_all(sandbox);
    for (size_t i = 0; i < LEN(sandbox->unflushed); i++)
        stdout_buffer_recover(sandbox->jail.home_fd, sandbox->output_pipes[i],
                              &sandbox->unflushed[i]);
}

static void collect(struct sandbox *base)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (sandbox->job->result->started_at_ms)
        meter_finish(sandbox);
}

static bool check_dead(struct local_sandbox *sandbox, struct error *err)
{
    return is_only_init_left(sandbox) || jail_wait(&sandbox->jail, 0) ||
           fail(err, REASON_ISOLATION, "a process of the sandbox is stuck in the kernel");
}

static bool export(struct sandbox *base, struct archive_reader *reader, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    return check_dead(sandbox, err) && export_dir(sandbox->jail.disk_fd, reader, err);
}

static void reap_init(void *jail)
{
    (void)!jail_wait(jail, DEATH_WAIT_MS);
    jail_close(jail);
}

static bool create_jail(struct local_sandbox *sandbox, struct error *err)
{
    struct sandbox *base = &sandbox->base;
    if (!cgroups_make(&sandbox->cgroups, err))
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
    /* While init builds the root. No run is sent unless this succeeds. */
    return cgroups_limit(&sandbox->cgroups, &base->spec.limits, err);
}

/* So that it can be created again, from the host. */
static bool leave_template(struct local_sandbox *sandbox, struct error *err)
{
    kill_all(sandbox);
    if (!check_dead(sandbox, err) || !cgroups_remove(&sandbox->cgroups, err))
        return false;
    jail_close(&sandbox->jail);
    sandbox->base.template = NULL;
    sandbox->base.is_forked = sandbox->is_stopped = false;
    sandbox->failure.reason = REASON_NONE;
    sandbox->phase = PHASE_CREATING;
    return true;
}

static bool create(struct sandbox *base, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (!*base->kind.hex)
        local_finish_view(sandbox);
    if (base->template && !base->is_warm) {
        /* A job waits for this one, and must not fail for a template's sake. */
        struct error unused;
        if (create_jail(sandbox, &unused) && await_fork(sandbox, &unused))
            return true;
        if (!leave_template(sandbox, err))
            return false;
    }
    return create_jail(sandbox, err);
}

static bool destroy(struct sandbox *base, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    struct error unused;
    if (!sandbox->job) /* a kill in the middle of a fork would cost the template its life */
        (void)await_fork(sandbox, &unused);
    kill_all(sandbox);
    jail_close_root(&sandbox->jail);
    for (size_t i = 0; i < LEN(sandbox->unflushed); i++)
        buf_free(&sandbox->unflushed[i]);
    pool_adopt(base->pool, &sandbox->jail, reap_init);
    return cgroups_remove(&sandbox->cgroups, err) && check_dead(sandbox, err);
}

static int64_t count_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

void local_open(struct local_backend *backend, struct pool *pool, const struct policy *policy,
                const char *cgroup)
{
    *backend = (struct local_backend){
        .base = {TIER_LOCAL, policy, "sandbox", local_plan, create, freeze, thaw, destroy, start,
                 observe, stop, collect, export, advance, assign, launch_classify, template_check,
                 template_retire},
        .landlock_abi = landlock_abi(),
        .cpu_count = count_cpus(),
        .open_files_max = fd_raise_limit(),
    };
    view_add_system(pool, &backend->system_view);
    (void)!cgroup_host_open(pool, cgroup, &backend->cgroups, &backend->cgroup_err);
}

void local_close(struct local_backend *backend)
{
    cgroup_host_close(&backend->cgroups);
}
