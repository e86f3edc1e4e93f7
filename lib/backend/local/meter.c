/* What a program uses and runs into: from its cgroups, and from the sampler for the rest. */
#include <sys/statfs.h>

#include "backend/local/live.h"
#include "core/base/clock.h"
#include "run/job/denials.h"
#include "run/job/ending.h"
#include "run/job/network_denial.h"

enum { CGROUP_INTERVAL_MS = 100, SAMPLER_INTERVAL_MS = 20, SHORTEST_INTERVAL_MS = 2 };

bool meter_needs_sampler(const struct local_backend *backend)
{
    return !cgroup_host_is_whole(&backend->cgroups) || !backend->cgroups.of[CONTROLLER_CPU_USAGE];
}

static bool has_cgroup(const struct local_sandbox *sandbox, enum controller controller)
{
    return sandbox->backend->cgroups.of[controller] != NULL;
}

static int64_t limit_of(const struct local_sandbox *sandbox, enum limit limit)
{
    return sandbox->job->request.limits.of[limit];
}

static int64_t own_tasks(const struct local_sandbox *sandbox)
{
    return sandbox->base.spec.is_live ? STEP_SERVER_TASKS : 0;
}

static void raise_to(int64_t *peak, int64_t value)
{
    *peak = MAX(*peak, value);
}

/* Returns how much the program has added. */
static int64_t read_workspace(const struct local_sandbox *sandbox)
{
    struct statfs disk;
    if (sandbox->jail.disk_fd < 0 || fstatfs(sandbox->jail.disk_fd, &disk) != 0)
        return 0;
    if (disk.f_bfree == 0)
        denial_add(sandbox->job, LIMIT_WORKSPACE_BYTES);
    if (disk.f_ffree == 0)
        denial_add(sandbox->job, LIMIT_WORKSPACE_FILES);
    int64_t blocks = limit_of(sandbox, LIMIT_WORKSPACE_BYTES) / disk.f_bsize;
    return MAX(blocks - (int64_t)disk.f_bfree, 0) * disk.f_bsize;
}

static int64_t read_cpu_us(const struct local_sandbox *sandbox)
{
    if (has_cgroup(sandbox, CONTROLLER_CPU_USAGE))
        return cgroups_measure(&sandbox->cgroups, CGROUP_CPU_US);
    return MAX(sandbox->sampler.cpu_us, sandbox->end.cpu_us);
}

/* Older kernels keep no peaks, and then the highest sample has to do. */
static void read_peaks(const struct local_sandbox *sandbox)
{
    const struct cgroups *cgroups = &sandbox->cgroups;
    struct run_usage *usage = &sandbox->job->result->usage;
    int64_t memory = cgroups_measure(&sandbox->cgroups, CGROUP_MEMORY_PEAK);
    if (memory < 0) {
        memory = MAX(cgroups_measure(&sandbox->cgroups, CGROUP_MEMORY_NOW), 0);
        raise_to(&memory, MAX(sandbox->sampler.memory_peak_bytes,
                              sandbox->end.peak_rss_bytes - sandbox->sampler.inherited_bytes));
    }
    if (memory > 0)
        raise_to(&usage->memory_peak_bytes, memory);

    int64_t pids = cgroups_measure(cgroups, CGROUP_PIDS_PEAK);
    if (pids < 0) {
        pids = cgroups_measure(cgroups, CGROUP_PIDS_NOW);
        raise_to(&pids, MAX(sandbox->sampler.tasks, 1));
    }
    if (own_tasks(sandbox))
        pids = MAX(pids - own_tasks(sandbox), 1);
    raise_to(&usage->pids_peak, MIN(pids, limit_of(sandbox, LIMIT_PIDS))); /* refused forks count */
}

/* One process killed for memory ends the run, whatever the others go on to do. */
static void read_out_of_memory(struct local_sandbox *sandbox)
{
    struct result *result = sandbox->job->result;
    const int64_t limit = limit_of(sandbox, LIMIT_MEMORY);
    const bool has_own_ending = reason_status(result->ending.reason) == STATUS_KILLED ||
                                result->ending.reason == REASON_CANCELLED;
    if (has_own_ending)
        return;
    if (cgroups_measure(&sandbox->cgroups, CGROUP_OOM_KILLS) > 0) {
        ending_by_out_of_memory(sandbox->job,
                                cgroups_measure(&sandbox->cgroups, CGROUP_MEMORY_PEAK));
        sandbox->phase = PHASE_ENDED;
    } else if (sandbox->phase != PHASE_ENDED && sandbox->sampler.memory_bytes > limit) {
        ending_by_limit(sandbox->job, LIMIT_MEMORY, sandbox->sampler.memory_bytes);
        sandbox->phase = PHASE_ENDED;
    }
}

static void read_all(struct local_sandbox *sandbox, bool is_alive)
{
    const int64_t written_bytes = read_workspace(sandbox);
    if (is_alive && sandbox->jail_spec.is_sampled) {
        bool watches_memory = !has_cgroup(sandbox, CONTROLLER_MEMORY);
        sampler_take(&sandbox->sampler, sandbox->jail.proc_fd,
                     watches_memory ? limit_of(sandbox, LIMIT_MEMORY) : 0, written_bytes);
        /* The main process was among them a moment ago, and may have ended on a refused fork. */
        sandbox->sampler.tasks += sandbox->end.event == JAIL_ENDED;
    }
    int64_t cpu_us = read_cpu_us(sandbox);
    if (cpu_us >= 0)
        sandbox->job->result->usage.cpu_ms = cpu_us / 1000;
    read_peaks(sandbox);
    read_out_of_memory(sandbox);
    network_denial_report_monitored(sandbox->job, sandbox->jail.denials,
                                    sandbox->jail.lookups.names);

    /* RLIMIT_NPROC keeps no count of refusals, so there, being at the limit is the evidence. */
    const int64_t pids = limit_of(sandbox, LIMIT_PIDS);
    if (has_cgroup(sandbox, CONTROLLER_PIDS)
            ? cgroups_measure(&sandbox->cgroups, CGROUP_PIDS_REFUSED) > 0
            : pids > 1 && sandbox->sampler.tasks >= pids + own_tasks(sandbox))
        denial_add(sandbox->job, LIMIT_PIDS);
}

static void hold_cpu_rate(struct local_sandbox *sandbox)
{
    const int64_t cpu_millis = limit_of(sandbox, LIMIT_CPU_RATE);
    bool pauses = throttle_should_pause(&sandbox->throttle, read_cpu_us(sandbox), cpu_millis);
    if (pauses || sandbox->is_paused) /* again each time, since a timer can send SIGCONT */
        jail_pause(&sandbox->jail, pauses);
    sandbox->is_paused = pauses;
}

void meter_schedule(struct local_sandbox *sandbox)
{
    int64_t interval = sandbox->jail_spec.is_sampled ? SAMPLER_INTERVAL_MS : CGROUP_INTERVAL_MS;
    if (limit_of(sandbox, LIMIT_CPU_TIME)) {
        int64_t left =
            limit_of(sandbox, LIMIT_CPU_TIME) - MAX(sandbox->job->result->usage.cpu_ms, 0);
        interval = MIN(interval, MAX(left / sandbox->backend->cpu_count, SHORTEST_INTERVAL_MS));
    }
    sandbox->next_sample_ms = steady_ms() + interval;
}

void meter_sample(struct local_sandbox *sandbox)
{
    read_all(sandbox, true);
    if (!has_cgroup(sandbox, CONTROLLER_CPU) && sandbox->phase == PHASE_RUNNING)
        hold_cpu_rate(sandbox);
    meter_schedule(sandbox);
}

void meter_restart(struct local_sandbox *sandbox)
{
    cgroups_restart(&sandbox->cgroups);
    sampler_restart(&sandbox->sampler);
    sandbox->throttle = (struct throttle){0};
}

void meter_finish(struct local_sandbox *sandbox)
{
    sandbox->sampler.is_last = true;
    read_all(sandbox, sandbox->live.is_frozen && sandbox->phase == PHASE_RUNNING);
    denials_add_monitored(sandbox->job, sandbox->jail.denials);
}
