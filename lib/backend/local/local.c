/* The back end itself, and a job from its start until its files are out. */
#include "backend/local/local.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/local/diagnosis.h"
#include "backend/local/live.h"
#include "backend/local/template.h"
#include "backend/local/workdir/workdir.h"
#include "core/base/clock.h"
#include "core/os/fd.h"
#include "run/job/ending.h"
#include "run/network/proxy.h"
#include "sandbox/jail/stdout_buffer.h"
#include "sandbox/workspace/export.h"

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
        if (sandbox->backend->command)
            sandbox->stdin_file = fcntl(stdio[0], F_DUPFD_CLOEXEC, 0);
    }
    return stdio[0] >= 0;
}

static bool send_run(struct local_sandbox *sandbox, int stdio[3], struct error *err)
{
    if (!open_stdio(sandbox, stdio))
        return fail_errno(err, REASON_ISOLATION, "cannot make the program's pipes");
    struct jail_run run = local_prepare_run(sandbox);
    memcpy(run.stdio, stdio, sizeof run.stdio);
    sandbox->may_be_kept = sandbox->job->keep_ms > 0;
    run.keep_ms = sandbox->may_be_kept ? sandbox->job->keep_ms + KEEP_GRACE_MS : 0;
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
    sandbox->job = sandbox->live.own_job = job;
    const bool ok = local_check_startable(sandbox, err) && workdir_send(sandbox, err) &&
                    send_run(sandbox, stdio, err);
    for (size_t i = 0; i < 3; i++)
        fd_close(&stdio[i]);
    return ok;
}

void local_take_report(struct local_sandbox *sandbox, const struct jail_report *report)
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
    case JAIL_PORT_TAKEN:
        job_warn(job, pool_printf(job->pool,
                                  "a process of an earlier step holds port %d, so connections to "
                                  "that port do not reach the proxy",
                                  report->port));
        return;
    case JAIL_TERMINAL:
    case JAIL_STOPPED:
    case JAIL_KEPT:
    case JAIL_STEP_BEGUN:
    case JAIL_STEP_ENDED:
        return;
    case JAIL_STARTED:
        if (!workdir_take_uppers(sandbox, &job->result->ending))
            break;
        sandbox->phase = PHASE_RUNNING;
        job->result->started_at_ms = unix_ms();
        meter_schedule(sandbox);
        return;
    case JAIL_NOT_FORKED:
        job->result->start = START_COLD;
        sandbox->sampler.inherited_bytes = 0;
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
        local_explain_gone(sandbox->phase == PHASE_RUNNING, &job->result->ending);
        break;
    }
    sandbox->phase = PHASE_ENDED;
}

static bool is_running(const struct local_sandbox *sandbox)
{
    return sandbox->phase == PHASE_RUNNING && !sandbox->live.is_frozen;
}

static struct observation observe(struct sandbox *base)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    struct jail_report report;
    bool has_stopped = false;
    while (sandbox->phase != PHASE_ENDED && jail_receive(&sandbox->jail, &report)) {
        local_take_report(sandbox, &report);
        has_stopped |= report.event == JAIL_STOPPED;
    }
    if (is_running(sandbox) && steady_ms() >= sandbox->next_sample_ms) {
        meter_sample(sandbox);
        local_extend_step(sandbox);
    }
    return (struct observation){sandbox->phase == PHASE_ENDED,
                                is_running(sandbox) ? sandbox->next_sample_ms : INT64_MAX,
                                .has_stopped = has_stopped};
}

static void send_signal(struct sandbox *base, int number, enum signal_target target)
{
    jail_signal(&local_sandbox_of(base)->jail, number, target);
}

static void stop(struct sandbox *base)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    sandbox->phase = PHASE_ENDED;
    if (sandbox->jail_spec.is_sampled && sandbox->job->result->started_at_ms &&
        !local_is_only_init_left(sandbox))
        meter_sample(sandbox);
    if (!sandbox->may_be_kept || !sandbox->job->result->started_at_ms ||
        !local_kill_all_but_init(sandbox))
        local_kill_all(sandbox);
    if (sandbox->stdin_file >= 0)
        base->stdin_offset = lseek(sandbox->stdin_file, 0, SEEK_CUR);
    fd_close(&sandbox->stdin_file);
    for (size_t i = 0; i < LEN(sandbox->unflushed); i++)
        stdout_buffer_recover(sandbox->jail.home_fd, sandbox->output_pipes[i],
                              &sandbox->unflushed[i]);
}

static void collect(struct sandbox *base)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (sandbox->job->result->started_at_ms)
        meter_finish(sandbox);
    local_forget_step(sandbox);
}

static bool export(struct sandbox *base, struct archive_reader *reader, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    struct change_tracker *tracker = sandbox->live.tracker;
    if (!sandbox->live.is_frozen && !local_check_dead(sandbox, err))
        return false;
    if (!sandbox->live.is_frozen && tracker) /* it ended in the middle of a step */
        (void)change_tracker_has_changes(tracker);
    return export_tracked_dir(sandbox->jail.disk_fd, tracker, reader, err);
}

static int64_t count_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

static void set_up(struct local_backend *backend, struct pool *pool, const struct policy *policy)
{
    *backend = (struct local_backend){
        .base = {TIER_LOCAL,
                 policy,
                 "sandbox",
                 local_plan,
                 local_create,
                 local_freeze,
                 local_thaw,
                 local_destroy,
                 start,
                 observe,
                 stop,
                 collect,
                 export,
                 local_advance,
                 local_assign,
                 launch_classify,
                 template_check,
                 template_retire,
                 local_check_step,
                 local_begin_step,
                 local_end_step,
                 local_mark_stored,
                 send_signal,
                 local_attach,
                 local_keep},
        .landlock_abi = landlock_abi(),
        .cpu_count = count_cpus(),
        .open_files_max = fd_raise_limit(),
    };
    view_add_system(pool, &backend->system_view);
}

void local_open(struct local_backend *backend, struct pool *pool, const struct policy *policy,
                const char *cgroup)
{
    set_up(backend, pool, policy);
    (void)!cgroup_host_open(pool, cgroup, &backend->cgroups, &backend->cgroup_err);
}

void local_open_in_holder(struct local_backend *backend, struct pool *pool,
                          const struct policy *policy, const char *cgroup)
{
    set_up(backend, pool, policy);
    (void)!cgroup_host_inherit(pool, cgroup, &backend->cgroups, &backend->cgroup_err);
}

void local_close(struct local_backend *backend)
{
    cgroup_host_close(&backend->cgroups);
}
