#include "run/supervise/supervise.h"

#include "core/base/clock.h"
#include "run/job/sandbox.h"
#include "run/network/proxy.h"
#include "run/supervise/watch.h"

static void run_program(struct sandbox *sandbox, const struct job *job, struct streams *streams,
                        struct warm_pool *warm_pool)
{
    const struct backend *backend = sandbox->backend;
    struct result *result = job->result;
    int stdio[3];
    if (!streams_open(streams, job, stdio, &result->ending))
        return;
    int64_t running_ms = 0;
    if (backend->start(sandbox, job, stdio, &result->ending))
        running_ms = watch_until_end(sandbox, job, streams, warm_pool);
    const int64_t ended_ms = steady_ms();
    result->ended_at_ms = unix_ms();

    backend->stop(sandbox);
    proxy_finish(job);
    streams_drain(streams, job, sandbox->unsent);
    backend->collect(sandbox);
    watch_settle_ending(job, streams);

    if (!result->started_at_ms || !running_ms)
        running_ms = ended_ms;
    result->timings.start_ms = running_ms - job->began_ms;
    result->timings.run_ms = result->started_at_ms ? ended_ms - running_ms : UNMEASURED;
    result->timings.collect_ms = steady_ms() - ended_ms;
}

struct sandbox *supervise(struct sandbox *planned, const struct job *job, struct streams *streams,
                          struct warm_pool *warm_pool)
{
    struct error *err = &job->result->ending;
    const bool is_synced = job->gate && gate_needs_approval(job->gate);
    if (start_is_called_off(job))
        return planned;
    sandbox_fit(planned, job);
    struct sandbox *warm = warm_pool ? warm_pool_take(warm_pool, planned, job) : NULL;
    struct sandbox *sandbox = warm ? warm : planned;
    if (warm ? !is_synced || run_record_sync(job->record, err)
             : sandbox_create(planned, is_synced, err))
        run_program(sandbox, job, streams, warm_pool);
    return sandbox;
}

void supervise_alone(struct backend *backend, const struct job *job)
{
    struct sandbox *planned = sandbox_plan(backend, job);
    if (!planned)
        return;
    struct streams streams = {RELAY_NONE};
    sandbox_destroy(supervise(planned, job, &streams, NULL), job);
    (void)!streams_close(&streams, job);
}
