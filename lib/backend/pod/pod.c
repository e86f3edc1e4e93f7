/* The lifecycle's calls. All happens in its thread: one epoll descriptor stands for the stream,
 * the watch and the pipes. A request to the API server blocks, but none is made while a program
 * runs. */
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>

#include "backend/pod/sandbox.h"
#include "backend/pod/warm.h"
#include "core/base/clock.h"
#include "core/os/fd.h"

static bool start(struct sandbox *sandbox, struct channels *channels, struct error *err)
{
    int stdio[3] = {-1, -1, -1};
    sandbox->began_ms = job_began_ms(sandbox->job);
    channels->events = sandbox->epoll = epoll_create1(EPOLL_CLOEXEC);
    bool ok = sandbox->epoll >= 0 && channels_open(channels, stdio);
    for (size_t i = 0; ok && i < LEN(stdio); i++)
        ok = fcntl(stdio[i], F_SETFL, O_NONBLOCK) == 0 && wake_on_change(sandbox->epoll, stdio[i]);
    sandbox->connection = connection_new(stdio);
    for (size_t i = 0; i < LEN(channels->unsent); i++)
        channels->unsent[i] = &sandbox->connection.outputs[i].held;
    return ok || fail_errno(err, REASON_ISOLATION, "cannot make the program's pipes");
}

/* The first thing that a new user meets is a namespace that is not there. */
static struct error with_fix(const struct sandbox *sandbox, const struct error *err)
{
    struct error cured = *err;
    if (err->reason == REASON_ADMISSION && !strstr(err->message, FIX_MARK))
        error_set(&cured, err->reason,
                  "%.700s" FIX_MARK "see that the cluster has what the policy names, and its "
                  "set-up: sbx-pod --manifests --namespace %s | kubectl apply -f -",
                  err->message, sandbox->site->terms.namespace);
    return cured;
}

static struct observation observe(struct sandbox *sandbox)
{
    await_change(sandbox->epoll, 0);
    objects_follow_pod(sandbox);
    if (sandbox->phase == PHASE_TALKING) {
        const int64_t next_ms = connection_advance(&sandbox->connection);
        outcome_note_progress(sandbox);
        return (struct observation){sandbox->connection.stage == STAGE_OVER, next_ms};
    }
    struct error err;
    /* The lifecycle has its own words for a cancellation. */
    const bool has_failed = !launch_advance(sandbox, &err) && err.reason != REASON_CANCELLED;
    if (has_failed)
        sandbox->job->result->ending = with_fix(sandbox, &err);
    else if (sandbox->site->warm && launch_needs_room(sandbox) && warm_give_way(sandbox))
        sandbox->hopeful_ms = steady_ms();
    return (struct observation){has_failed, sandbox->retry_ms};
}

static void stop(struct sandbox *sandbox)
{
    enum { DEATH_WAIT_MS = 5000 };
    struct agent_connection *connection = &sandbox->connection;
    if (!connection->may_have_run || connection->stage == STAGE_OVER)
        return;
    connection_stop(connection);
    const int64_t deadline_ms = steady_ms() + DEATH_WAIT_MS;
    while (connection->stage != STAGE_OVER && steady_ms() < deadline_ms) {
        const int64_t next_ms = connection_advance(connection);
        await_change(sandbox->epoll, MIN(next_ms, deadline_ms));
    }
}

static bool clean_up(struct sandbox *sandbox, struct error *err)
{
    const bool is_complete = objects_release(sandbox, err);
    events_record(sandbox);
    fd_close(&sandbox->epoll);
    return is_complete;
}

struct backend pod_open(struct pool *pool, const struct policy *policy,
                        const struct kube_options *options)
{
    return (struct backend){TIER_POD,        site_open(pool, policy, options),
                            sandbox_prepare, start,
                            observe,         stop,
                            outcome_settle,  clean_up,
                            sandbox_export,  warm_begin};
}
