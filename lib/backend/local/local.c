#include "backend/local/local.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backend/local/diagnosis.h"
#include "backend/local/sandbox.h"
#include "core/base/clock.h"
#include "core/os/fd.h"
#include "run/job/ending.h"
#include "run/network/proxy.h"
#include "sandbox/jail/stdout_buffer.h"
#include "sandbox/workspace/export.h"

enum {
    BACKSTOP_GRACE_MS = 200, /* so that the runner, which knows more, is the first to act */
    DEATH_WAIT_MS = 10000,
};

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

static bool create(struct sandbox *base, struct error *err)
{
    return cgroups_make(&local_sandbox_of(base)->cgroups, &base->spec.limits, err);
}

static bool open_stdio(struct local_sandbox *sandbox)
{
    const struct run_resources *resources = &sandbox->job->resources;
    int *stdio = sandbox->plan.stdio;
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

static bool launch(struct local_sandbox *sandbox, struct error *err)
{
    const struct limits *limits = &sandbox->job->request.limits;
    struct jail_plan *plan = &sandbox->plan;
    plan->run_ms = limits->of[LIMIT_WALL_CLOCK] + BACKSTOP_GRACE_MS;
    plan->deadline_ms = sandbox->job->began_ms + limits->of[LIMIT_START_TIMEOUT] + plan->run_ms;
    if (!open_stdio(sandbox))
        return fail_errno(err, REASON_ISOLATION, "cannot make the program's pipes");
    local_plan_job(sandbox);
    plan->cgroups = sandbox->cgroups.entry;

    struct jail_report failure;
    if (!jail_start(plan, &sandbox->jail, &failure)) {
        failure_explain(&failure, err);
        return false;
    }
    sandbox->base.events = sandbox->jail.control;
    return true;
}

static bool start(struct sandbox *base, const struct job *job, int stdio[3], struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    sandbox->job = job;
    memcpy(sandbox->plan.stdio, stdio, sizeof sandbox->plan.stdio);
    const bool ok = launch(sandbox, err);
    for (size_t i = 0; i < 3; i++)
        fd_close(&sandbox->plan.stdio[i]);
    return ok;
}

static void take_report(struct local_sandbox *sandbox, const struct jail_report *report)
{
    const struct job *job = sandbox->job;
    struct result *result = job->result;
    const bool was_running = sandbox->phase == PHASE_RUNNING;
    if (report->event != JAIL_LISTENING)
        sandbox->phase = report->event == JAIL_READY ? PHASE_RUNNING : PHASE_ENDED;
    switch (report->event) {
    case JAIL_LISTENING:
        proxy_give_listener(job, sandbox->jail.listener);
        fd_close(&sandbox->jail.listener);
        break;
    case JAIL_READY:
        result->started_at_ms = unix_ms();
        meter_schedule(sandbox);
        break;
    case JAIL_FAILED:
        result->started_at_ms = 0;
        failure_explain(report, &result->ending);
        break;
    case JAIL_ENDED:
        sandbox->end = *report;
        ending_by_status(result, report->wait_status);
        break;
    case JAIL_EXPIRED:
        ending_by_limit(job, LIMIT_WALL_CLOCK, sandbox->plan.run_ms);
        break;
    case JAIL_GONE:
        error_set(&result->ending, was_running ? REASON_RUNNER_LOST : REASON_ISOLATION,
                  "something outside killed the sandbox %s the program started",
                  was_running ? "after" : "before");
        break;
    }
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
    if (sandbox->plan.is_sampled && sandbox->job->result->started_at_ms)
        meter_sample(sandbox);
    jail_kill(&sandbox->jail);
    cgroups_lift_cpu_limit(&sandbox->cgroups);
    (void)!jail_wait(&sandbox->jail, DEATH_WAIT_MS);
}

static void stop(struct sandbox *base)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    sandbox->phase = PHASE_ENDED;
    if (!is_only_init_left(sandbox))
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

static bool destroy(struct sandbox *base, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    fd_close(&sandbox->jail.proc_fd);
    fd_close(&sandbox->jail.disk_fd);
    fd_close(&sandbox->jail.home_fd);
    for (size_t i = 0; i < LEN(sandbox->unflushed); i++)
        buf_free(&sandbox->unflushed[i]);
    pool_adopt(base->pool, &sandbox->jail, reap_init);
    return cgroups_remove(&sandbox->cgroups, err) && check_dead(sandbox, err);
}

/* Each run holds about a dozen descriptors, and -j multiplies them. */
static int64_t raise_open_files(void)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return (int64_t)MIN(limit.rlim_max, INT32_MAX);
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
        .base = {TIER_LOCAL, policy, "sandbox", local_plan, create, .destroy = destroy, start,
                 observe, stop, collect, export},
        .landlock_abi = jail_landlock_abi(),
        .cpu_count = count_cpus(),
        .open_files_max = raise_open_files(),
    };
    view_add_system(pool, &backend->system_view);
    (void)!cgroup_host_open(pool, cgroup, &backend->cgroups, &backend->cgroup_err);
}

void local_close(struct local_backend *backend)
{
    cgroup_host_close(&backend->cgroups);
}
