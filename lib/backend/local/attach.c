/* A sandbox's part in sbx-attach and in --keep-failed. */
#include "sandbox/jail/attach.h"

#include <poll.h>
#include <sys/socket.h>

#include "backend/local/sandbox.h"
#include "core/base/clock.h"
#include "core/base/ulid.h"
#include "core/os/fd.h"

/* An entry for resources says that a live sandbox is being created. */
static bool record_cgroups(const struct sandbox *base, const struct pairs *resources,
                           struct error *err)
{
    const struct run_record *record = base->owner.record;
    return resources->count == 0 || (run_record_activate(record, resources, err) &&
                                     (!base->spec.is_live || run_record_set_idle(record, err)));
}

/* Beside the program's, and for all of the sandbox's commands together. */
static bool make_cgroups(struct local_sandbox *sandbox, struct error *err)
{
    static const struct limits allowance = {.of = {[LIMIT_MEMORY] = ATTACH_MEMORY_BYTES,
                                                   [LIMIT_PIDS] = ATTACH_TASKS,
                                                   [LIMIT_CPU_RATE] = ATTACH_CPU_MILLIS}};
    struct pool *pool = sandbox->base.pool;
    struct pairs resources = {0};
    struct ulid ulid;
    if (!ulid_make(&ulid, err))
        return false;
    struct cgroups *cgroups = pool_alloc(pool, 1, sizeof *cgroups);
    cgroups_plan(pool, cgroups, &sandbox->backend->cgroups, pool_printf(pool, "sbx-%s", ulid.text),
                 false, &resources);
    if (record_cgroups(&sandbox->base, &resources, err) && cgroups_make(cgroups, err) &&
        cgroups_limit(cgroups, &allowance, err))
        sandbox->attach_cgroups = cgroups;
    else
        (void)!cgroups_remove(cgroups, &(struct error){0});
    return sandbox->attach_cgroups != NULL;
}

int local_attach(struct sandbox *base, struct error *err)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (!sandbox->attach_cgroups && !make_cgroups(sandbox, err))
        return -1;
    sandbox->sampler.skips_attached = true;
    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0 ||
        !jail_attach(&sandbox->jail, ends[1], &sandbox->attach_cgroups->entry)) {
        error_set_errno(err, REASON_ISOLATION, "cannot reach the sandbox");
        fd_close(&ends[0]);
    }
    fd_close(&ends[1]);
    return ends[0];
}

bool local_kill_all_but_init(struct local_sandbox *sandbox)
{
    const int64_t deadline_ms = steady_ms() + DEATH_WAIT_MS;
    struct pollfd control = {sandbox->jail.control, POLLIN};
    struct jail_report report = {JAIL_STARTED};
    jail_keep(&sandbox->jail);
    cgroups_lift_cpu_limit(&sandbox->cgroups);
    while (report.event != JAIL_KEPT && report.event != JAIL_GONE && steady_ms() < deadline_ms)
        if (!jail_receive(&sandbox->jail, &report))
            (void)poll(&control, 1, poll_timeout_until(deadline_ms));
    return sandbox->is_kept = report.event == JAIL_KEPT;
}

bool local_keep(struct sandbox *base, const struct job *job)
{
    struct local_sandbox *sandbox = local_sandbox_of(base);
    if (!sandbox->is_kept)
        return false;
    sandbox->job = sandbox->live.own_job = job;
    sandbox->phase = PHASE_CREATED;
    return true;
}
