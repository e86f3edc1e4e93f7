#include "local/local.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "exec/proxy.h"
#include "harvest/walk.h"
#include "local/cure.h"
#include "local/sandbox.h"

enum {
    BACKSTOP_GRACE_MS = 200, /* so that the runner, which knows more, is the first to act */
    DEATH_WAIT_MS = 10000,
};

static bool launch(struct sandbox *sandbox, struct channels *channels, struct error *err)
{
    const struct limits *limits = &sandbox->job->contract->request.limits;
    struct jail_plan *plan = &sandbox->plan;
    plan->run_ms = limits->of[LIMIT_WALL_CLOCK] + BACKSTOP_GRACE_MS;
    plan->deadline_ms = job_began_ms(sandbox->job) + limits->of[LIMIT_START_TIMEOUT] + plan->run_ms;
    if (!channels_open(channels, plan->stdio))
        return fail_errno(err, REASON_ISOLATION, "cannot make the program's pipes");
    if (!cgroups_make(&sandbox->cgroups, limits, err))
        return false;
    plan->cgroups = sandbox->cgroups.entry;

    struct jail_report failure;
    if (!jail_start(plan, &sandbox->jail, &failure)) {
        failure_explain(&failure, err);
        return false;
    }
    channels->events = sandbox->jail.control;
    return true;
}

static bool start(struct sandbox *sandbox, struct channels *channels, struct error *err)
{
    int *stdio = sandbox->plan.stdio;
    stdio[0] = stdio[1] = stdio[2] = -1;
    bool ok = launch(sandbox, channels, err);
    for (size_t i = 0; i < 3; i++)
        fd_close(&stdio[i]);
    return ok;
}

static void take_report(struct sandbox *sandbox, const struct jail_report *report)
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

static struct observation observe(struct sandbox *sandbox)
{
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
static bool is_only_init_left(const struct sandbox *sandbox)
{
    return sandbox->end.event == JAIL_ENDED && !sandbox->end.has_survivors;
}

static void stop(struct sandbox *sandbox)
{
    sandbox->phase = PHASE_ENDED;
    if (is_only_init_left(sandbox))
        return;
    if (sandbox->plan.is_sampled && sandbox->job->result->started_at_ms)
        meter_sample(sandbox);
    jail_kill(&sandbox->jail);
    cgroups_lift_cpu_limit(&sandbox->cgroups);
    (void)!jail_wait(&sandbox->jail, DEATH_WAIT_MS);
}

static void collect(struct sandbox *sandbox)
{
    if (sandbox->job->result->started_at_ms)
        meter_finish(sandbox);
}

static bool check_dead(struct sandbox *sandbox, struct error *err)
{
    return is_only_init_left(sandbox) || jail_wait(&sandbox->jail, 0) ||
           fail(err, REASON_ISOLATION, "a process of the sandbox is stuck in the kernel");
}

static bool harvest(struct sandbox *sandbox, struct pack_reader *reader, struct error *err)
{
    return check_dead(sandbox, err) && harvest_folder(sandbox->jail.disk_fd, reader, err);
}

static void reap_init(void *jail)
{
    (void)!jail_wait(jail, DEATH_WAIT_MS);
    jail_close(jail);
}

static bool clean_up(struct sandbox *sandbox, struct error *err)
{
    fd_close(&sandbox->jail.proc_fd);
    fd_close(&sandbox->jail.disk_fd);
    pool_adopt(sandbox->job->pool, &sandbox->jail, reap_init);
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

struct backend local_open(struct pool *pool, const struct policy *policy, const char *cgroup)
{
    struct site *site = pool_alloc(pool, 1, sizeof *site);
    site->policy = policy;
    site->landlock_abi = jail_landlock_abi();
    site->cpu_count = count_cpus();
    site->open_files_max = raise_open_files();
    view_add_system(pool, &site->system_view);
    (void)!cgroup_host_open(pool, cgroup, &site->cgroups, &site->cgroup_err);
    return (struct backend){TIER_LOCAL, site,    sandbox_prepare, start,  observe,
                            stop,       collect, clean_up,        harvest};
}

void local_close(struct backend *backend)
{
    cgroup_host_close(&backend->site->cgroups);
}
