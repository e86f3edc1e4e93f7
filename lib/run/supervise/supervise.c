#include "run/supervise/supervise.h"

#include "core/base/clock.h"
#include "run/job/sandbox.h"
#include "run/network/proxy.h"
#include "run/pool/warm_pool.h"
#include "run/supervise/foreground.h"
#include "run/supervise/tap.h"
#include "run/supervise/watch.h"

/* Returns whether it got as far as the back end's `start`. */
static bool run_program(struct sandbox *sandbox, const struct job *job, struct streams *streams)
{
    const struct backend *backend = sandbox->backend;
    struct result *result = job->result;
    int stdio[3];
    if (!streams_open(streams, job, stdio, &result->ending))
        return false;
    int64_t running_ms = 0;
    result->start = sandbox->is_forked ? START_FORKED : sandbox->is_warm ? START_WARM : START_COLD;
    const bool is_started = foreground_open(streams, sandbox, stdio, &result->ending) &&
                            backend->start(sandbox, job, stdio, &result->ending);
    if (sandbox->idle_record) /* only now, so that the program need not wait for it */
        run_record_discard(sandbox->idle_record);
    if (is_started)
        running_ms = watch_until_end(sandbox, job, streams);
    const int64_t ended_ms = steady_ms();
    result->ended_at_ms = unix_ms();

    if (job->tap)
        job->tap->stop(job->tap);
    backend->stop(sandbox);
    proxy_finish(job);
    streams_drain(streams, job, sandbox->unsent);
    foreground_close(streams, job);
    backend->collect(sandbox);
    watch_settle_ending(job, streams);

    if (!result->started_at_ms || !running_ms)
        running_ms = ended_ms;
    else if (result->ending.reason == REASON_WALL_CLOCK) /* news of the start may have come late */
        running_ms =
            MAX(running_ms - MAX(job_deadline(job, running_ms).at_ms - ended_ms, 0), job->began_ms);
    result->timings.start_ms = running_ms - job->began_ms;
    result->timings.run_ms = result->started_at_ms ? ended_ms - running_ms : UNMEASURED;
    result->timings.collect_ms = steady_ms() - ended_ms;
    return true;
}

/* Sets `*sandbox` to a warm one, or creates it. */
static bool acquire(struct sandbox **sandbox, const struct job *job)
{
    struct error *err = &job->result->ending;
    const bool is_synced = job->gate && gate_needs_approval(job->gate);
    struct warm_pool *warm_pool = (*sandbox)->backend->warm_pool;
    sandbox_fit(*sandbox, job);
    const bool may_be_warm = !job->is_installer && !job->resources.package_view;
    struct sandbox *warm =
        warm_pool && may_be_warm ? warm_pool_take(warm_pool, *sandbox, job) : NULL;
    if (!warm)
        return sandbox_create(*sandbox, is_synced, err);
    *sandbox = warm;
    return !is_synced || run_record_sync(job->record, err);
}

struct sandbox *supervise(struct sandbox *planned, const struct job *job, struct streams *streams)
{
    struct result *result = job->result;
    struct sandbox *sandbox = planned;
    if (start_is_called_off(job) || !acquire(&sandbox, job) ||
        !run_program(sandbox, job, streams)) {
        result->enforcement = (struct enforcement){0};
        result->runtime = NULL;
        result->timings.start_ms = steady_ms() - job->began_ms;
        result->timings.collect_ms = 0;
    }
    return sandbox;
}

void supervise_alone(struct backend *backend, const struct job *job)
{
    struct sandbox *planned = sandbox_plan(backend, job);
    if (!planned)
        return;
    struct streams streams = {RELAY_NONE};
    sandbox_destroy(supervise(planned, job, &streams), job);
    (void)!streams_close(&streams, job);
}
