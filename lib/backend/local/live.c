/* The steps of a live sandbox. */
#include "backend/local/live.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/statfs.h>

#include "core/base/clock.h"
#include "core/base/units.h"
#include "run/network/proxy_clients.h"
#include "sandbox/jail/live.h"

enum { ANSWER_WAIT_MS = 10000 };

static bool read_disk(const struct local_sandbox *sandbox, struct disk_use *out, struct error *err)
{
    struct statfs disk;
    if (fstatfs(sandbox->jail.disk_fd, &disk) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot measure the workspace");
    *out = (struct disk_use){disk.f_bsize, (int64_t)disk.f_blocks, (int64_t)disk.f_files,
                             (int64_t)(disk.f_blocks - disk.f_bfree) * disk.f_bsize,
                             (int64_t)(disk.f_files - disk.f_ffree)};
    return true;
}

/* What earlier steps left, which is not this one's workspace. /tmp and HOME are not stored, so
 * without the session's bounds they could grow with every step. */
static struct sandbox_room held_by(const struct local_sandbox *sandbox, const struct disk_use *disk)
{
    const struct session_policy *sessions = &sandbox->base.spec.authority.policy->sessions;
    const struct disk_use *empty = &sandbox->live.empty_disk;
    return (struct sandbox_room){
        MIN(MAX(disk->used_bytes - empty->used_bytes, 0), sessions->max_bytes),
        MIN(MAX(disk->used_inodes - empty->used_inodes, 0), sessions->max_files)};
}

static bool check_running(const struct local_sandbox *sandbox, struct error *err)
{
    return sandbox->phase == PHASE_RUNNING ||
           fail(err, REASON_RUNNER_LOST, "the live sandbox has ended");
}

/* Init's answer. Whatever comes before it is news of the step. */
static bool await_answer(struct local_sandbox *sandbox, enum jail_event answer, struct error *err)
{
    const int64_t deadline_ms = steady_ms() + ANSWER_WAIT_MS;
    struct pollfd control = {sandbox->jail.control, POLLIN};
    while (check_running(sandbox, err)) {
        struct jail_report report;
        if (steady_ms() >= deadline_ms)
            return fail(err, REASON_ISOLATION, "the live sandbox did not answer within %d s",
                        ANSWER_WAIT_MS / 1000);
        if (poll(&control, 1, poll_timeout_until(deadline_ms)) != 1 ||
            !jail_receive(&sandbox->jail, &report))
            continue;
        if (report.event == answer)
            return true;
        local_take_report(sandbox, &report);
        if (report.event == JAIL_FAILED) {
            *err = sandbox->job->result->ending;
            return false;
        }
    }
    return false;
}

/* A sandbox that may be running without its limits must not go on. */
static bool give_up(struct local_sandbox *sandbox)
{
    sandbox->phase = PHASE_ENDED;
    local_kill_all(sandbox);
    return false;
}

static bool freeze(struct local_sandbox *sandbox, struct error *err)
{
    if (!check_running(sandbox, err))
        return false;
    if (sandbox->live.is_frozen)
        return true;
    if (!sandbox->live.empty_disk.block_bytes &&
        !read_disk(sandbox, &sandbox->live.empty_disk, err))
        return false;
    jail_end_step(&sandbox->jail);
    sandbox->live.is_frozen =
        await_answer(sandbox, JAIL_STEP_ENDED, err) &&
        (!sandbox->cgroups.can_freeze || local_await_freezer(sandbox, true, err));
    return sandbox->live.is_frozen;
}

static int64_t memory_in_use(struct local_sandbox *sandbox, int64_t limit)
{
    if (sandbox->jail_spec.has_memory_cgroup)
        return cgroups_unreclaimable_bytes(&sandbox->cgroups);
    sampler_take(&sandbox->sampler, sandbox->jail.proc_fd, limit, 0);
    return sandbox->sampler.memory_bytes;
}

bool local_check_step(struct sandbox *base, const struct job *step, struct sandbox_room incoming,
                      struct error *err)
{
    (void)incoming; /* its workspace can grow */
    const struct limits *limits = &step->request.limits;
    const int64_t margin = MIB; /* for the step server to take the step */
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (!freeze(sandbox, err))
        return give_up(sandbox);
    if (cgroups_measure(&sandbox->cgroups, CGROUP_OOM_KILLS) > 0)
        return fail(err, REASON_RUNNER_LOST, "a process of the live sandbox was killed for memory");

    const int64_t limit = limits->of[LIMIT_MEMORY];
    if (limit >= sandbox->cgroups.limits.of[LIMIT_MEMORY])
        return true;
    const int64_t used = memory_in_use(sandbox, limit);
    return used + margin <= limit ||
           fail(err, REASON_MEMORY,
                "the live session already holds %s of memory, which leaves this step nothing of "
                "its %s" FIX_MARK "raise --memory",
                size_format_rounded(used).text, limit_format(limits, LIMIT_MEMORY).text);
}

/* Only what a step adds counts as its workspace. But all files count as its memory, or it could
 * delete some and take their room. */
static bool set_limits(struct local_sandbox *sandbox, struct sandbox_room incoming,
                       struct jail_step *step, struct error *err)
{
    struct live_sandbox *live = &sandbox->live;
    struct limits limits = sandbox->job->request.limits;
    struct disk_use disk;
    if (!read_disk(sandbox, &disk, err))
        return false;
    const struct sandbox_room held = held_by(sandbox, &disk);
    const int64_t block = disk.block_bytes;
    const int64_t given_bytes = (held.file_bytes + incoming.file_bytes + block - 1) / block * block;
    const int64_t bytes =
        live->empty_disk.used_bytes + given_bytes + limits.of[LIMIT_WORKSPACE_BYTES];
    const int64_t blocks = MAX(MAX(bytes, disk.used_bytes) / block, 1); /* 0 would be no bound */
    const int64_t inodes = MAX(live->empty_disk.used_inodes + held.file_count +
                                   incoming.file_count + limits.of[LIMIT_WORKSPACE_FILES],
                               disk.used_inodes);
    if (blocks != disk.blocks || inodes != disk.inodes) {
        step->disk_blocks = blocks;
        step->disk_inodes = inodes;
    }
    limits.of[LIMIT_PIDS] += STEP_SERVER_TASKS;
    step->tasks = sandbox->jail_spec.tasks ? limits.of[LIMIT_PIDS] : 0;
    return cgroups_limit(&sandbox->cgroups, &limits, err);
}

static void set_endpoints(const struct job *job, struct jail_step *step)
{
    const struct endpoints *endpoints = proxy_endpoints(job, (struct listening_rights){true, true});
    step->endpoint_count = endpoints ? MIN(endpoints->count, ENDPOINTS_MAX) : 0;
    for (size_t i = 0; i < step->endpoint_count; i++)
        step->endpoints[i] = endpoints->items[i];
}

static bool thaw_for_step(struct local_sandbox *sandbox, struct sandbox_room incoming,
                          struct error *err)
{
    struct live_sandbox *live = &sandbox->live;
    const struct job *job = sandbox->job;
    const int64_t *of = job->request.limits.of;
    struct jail_step step = {.deadline_ms =
                                 steady_ms() + of[LIMIT_WALL_CLOCK] + JAIL_STEP_GRACE_MS};
    live->deadline_ms = step.deadline_ms;
    live->latest_ms = step.deadline_ms + of[LIMIT_START_TIMEOUT];
    if (!set_limits(sandbox, incoming, &step, err))
        return false;
    set_endpoints(job, &step);
    meter_restart(sandbox);
    live->is_frozen = false;
    jail_begin_step(&sandbox->jail, &step);
    if (sandbox->is_paused)
        jail_pause(&sandbox->jail, sandbox->is_paused = false);
    if (!await_answer(sandbox, JAIL_STEP_BEGUN, err))
        return false;
    job->result->started_at_ms = job->result->started_at_ms ?: unix_ms();
    meter_schedule(sandbox);
    return true;
}

bool local_begin_step(struct sandbox *base, const struct job *step, struct sandbox_room incoming,
                      struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (!freeze(sandbox, err))
        return give_up(sandbox);
    sandbox->job = step;
    if (thaw_for_step(sandbox, incoming, err))
        return true;
    local_forget_step(sandbox);
    return give_up(sandbox);
}

void local_extend_step(struct local_sandbox *sandbox)
{
    struct live_sandbox *live = &sandbox->live;
    const int64_t now = steady_ms();
    if (live->deadline_ms >= live->latest_ms ||
        live->deadline_ms - now > JAIL_STEP_GRACE_MS * 4 / 5)
        return;
    live->deadline_ms = now + JAIL_STEP_GRACE_MS;
    jail_extend_step(&sandbox->jail);
}

bool local_end_step(struct sandbox *base, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    const bool is_frozen = freeze(sandbox, err) || give_up(sandbox);
    base->has_changes =
        !is_frozen || !sandbox->live.tracker || change_tracker_has_changes(sandbox->live.tracker);
    return is_frozen;
}

void local_forget_step(struct local_sandbox *sandbox)
{
    sandbox->job = sandbox->live.own_job;
}

bool local_mark_stored(struct sandbox *base, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    struct live_sandbox *live = &sandbox->live;
    if (!live->tracker && !(live->tracker = change_tracker_open(sandbox->jail.disk_fd)))
        return fail_errno(err, REASON_ISOLATION, "cannot watch the workspace");
    change_tracker_mark(live->tracker);
    base->has_changes = false;
    return true;
}
