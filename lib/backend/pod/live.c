/* The steps of a live pod. Its size is fixed, so each step gets what its contract gives by padding.
 * The agent says what the pod holds as each step ends, which lets the next begin with no wait. */
#include <inttypes.h>

#include "backend/pod/sandbox.h"
#include "core/base/clock.h"
#include "core/base/units.h"

/* The runner keeps a step's time, and interrupts it. These are for when it has failed to. */
enum { BACKSTOP_GRACE_MS = 5000, BACKSTOP_CPU_MS = 3000 };
enum { HASHED_BYTES_PER_SECOND = 16 * MIB };

static bool is_running(const struct pod_sandbox *sandbox, struct error *err)
{
    return sandbox->connection.stage == STAGE_RUNNING ||
           fail(err, REASON_RUNNER_LOST, "the session's pod has ended");
}

static void set_patience(struct pod_sandbox *sandbox)
{
    const int64_t disk_bytes = pod_sizes(&sandbox->base.spec).disk_bytes;
    sandbox->connection.steps.patience_ms =
        WIRE_IDLE_SILENCE_MS + disk_bytes / (HASHED_BYTES_PER_SECOND / 1000);
}

/* Returns once the program is frozen, or the connection is over. */
static void make_idle(struct pod_sandbox *sandbox)
{
    struct agent_connection *connection = &sandbox->connection;
    if (connection->stage != STAGE_RUNNING || connection->steps.phase == STEP_PHASE_IDLE)
        return;
    set_patience(sandbox);
    connection_end_step(connection);
    const int64_t deadline_ms = steady_ms() + connection->steps.patience_ms;
    for (;;) {
        const int64_t next_ms = connection_advance(connection);
        if (connection->stage == STAGE_OVER || connection->steps.phase == STEP_PHASE_IDLE)
            return;
        if (steady_ms() >= deadline_ms)
            connection_conclude(connection, STREAM_SILENT);
        await_change(sandbox->base.events, MIN(next_ms, deadline_ms));
    }
}

static bool is_within(const struct pod_sandbox *sandbox, const struct limits *limits,
                      enum limit limit, struct error *err)
{
    const struct limits *made = &sandbox->base.spec.limits;
    return limits->of[limit] <= made->of[limit] ||
           fail(err, REASON_SESSION, "the step's %s is %s, and the session's pod was made for %s",
                limit_specs[limit].field, limit_format(limits, limit).text,
                limit_format(made, limit).text);
}

static bool plan_padding(const struct pod_sandbox *sandbox, const struct limits *limits,
                         struct sandbox_room incoming, struct wire_padding *out, struct error *err)
{
    const struct wire_idle *idle = &sandbox->connection.steps.idle;
    const struct pod_sizes made = pod_sizes(&sandbox->base.spec);
    const struct pod_sizes needed = pod_sizes(&(struct sandbox_spec){
        .limits = *limits,
        .room = {idle->disk_bytes + incoming.file_bytes,
                 MIN(idle->disk_files, INT32_MAX) + incoming.file_count},
    });
    out->disk_bytes = made.disk_bytes - needed.disk_bytes;
    out->other_bytes = made.memory_bytes - needed.memory_bytes - out->disk_bytes;
    if (out->disk_bytes < 0)
        return fail(err, REASON_SESSION,
                    "the session's files and the step's workspace need %s, and its pod has %s",
                    size_format_rounded(needed.disk_bytes).text,
                    size_format_rounded(made.disk_bytes).text);
    return out->other_bytes >= 0 ||
           fail(err, REASON_SESSION,
                "the session's pod has too little memory to hold the step to a workspace of %s",
                limit_format(limits, LIMIT_WORKSPACE_BYTES).text);
}

static bool plan_step(struct pod_sandbox *sandbox, const struct job *step,
                      struct sandbox_room incoming, struct wire_padding *padding, struct error *err)
{
    const struct limits *limits = &step->request.limits;
    const struct wire_idle *idle = &sandbox->connection.steps.idle;
    make_idle(sandbox);
    if (!is_running(sandbox, err) || !is_within(sandbox, limits, LIMIT_MEMORY, err) ||
        !is_within(sandbox, limits, LIMIT_CPU_RATE, err) ||
        !is_within(sandbox, limits, LIMIT_PIDS, err))
        return false;
    if (idle->memory_bytes > limits->of[LIMIT_MEMORY])
        return fail(err, REASON_MEMORY, "the session holds %s of memory, and the step's %s is %s",
                    size_format_rounded(idle->memory_bytes).text, limit_specs[LIMIT_MEMORY].field,
                    limit_format(limits, LIMIT_MEMORY).text);
    if (idle->tasks > limits->of[LIMIT_PIDS])
        return fail(err, REASON_SESSION,
                    "the session has %" PRId64 " processes and threads, and the step's %s is %s",
                    idle->tasks, limit_specs[LIMIT_PIDS].field,
                    limit_format(limits, LIMIT_PIDS).text);
    if (needs_boundary(step->authority) && !sandbox->live.has_had_ip_sockets && !idle->has_monitor)
        return fail(err, REASON_SESSION,
                    "the step has a network, and the session's pod was made without one");
    return plan_padding(sandbox, limits, incoming, padding, err);
}

bool pod_check_step(struct sandbox *base, const struct job *step, struct sandbox_room incoming,
                    struct error *err)
{
    struct wire_padding padding;
    return plan_step(pod_sandbox_of(base), step, incoming, &padding, err);
}

/* For the first step with a network, in a pod that was started without one. */
static bool prove_boundary(struct pod_sandbox *sandbox, struct error *err)
{
    struct agent_connection *connection = &sandbox->connection;
    const int64_t deadline_ms = steady_ms() + REQUEST_MS;
    sandbox->boundary = (struct boundary){0};
    while (is_running(sandbox, err)) {
        sandbox->retry_ms = deadline_ms;
        if (!boundary_advance(sandbox, err))
            return false;
        if (sandbox->boundary.is_proven)
            return true;
        if (steady_ms() >= deadline_ms) {
            connection_conclude(connection, STREAM_SILENT); /* its answer could come in a step */
            return fail(err, REASON_NETWORK_UNVERIFIED, "the pod did not try to reach the canary");
        }
        const int64_t next_ms = connection_advance(connection);
        await_change(sandbox->base.events, MIN(next_ms, sandbox->retry_ms));
    }
    return false;
}

static struct wire_step limits_for_agent(const struct pod_sandbox *sandbox, const struct job *step,
                                         struct sandbox_room incoming)
{
    const int64_t *of = step->request.limits.of;
    const int64_t sending_ms = incoming.file_bytes / (EXPORT_SLOWEST_BYTES_PER_SECOND / 1000);
    const bool is_slower = of[LIMIT_CPU_RATE] < sandbox->base.spec.limits.of[LIMIT_CPU_RATE] +
                                                    sandbox->admission.extra_cpu_millis;
    return (struct wire_step){
        .run_ms =
            MIN(sending_ms, of[LIMIT_START_TIMEOUT]) + of[LIMIT_WALL_CLOCK] + BACKSTOP_GRACE_MS,
        .cpu_ms = of[LIMIT_CPU_TIME] ? of[LIMIT_CPU_TIME] + BACKSTOP_CPU_MS : 0,
        .cpu_millis = is_slower ? of[LIMIT_CPU_RATE] : 0,
        .pids = of[LIMIT_PIDS],
        .workspace_files = of[LIMIT_WORKSPACE_FILES],
        .has_ip_sockets = needs_boundary(step->authority),
        .incoming_bytes = incoming.file_bytes,
        .incoming_files = incoming.file_count,
    };
}

static void describe_step(const struct pod_sandbox *sandbox, const struct wire_step *limits)
{
    struct result *result = sandbox->job->result;
    result->started_at_ms = unix_ms();
    result->runtime = sandbox->base.runtime;
    result->enforcement = pod_enforcement(sandbox, &sandbox->connection.hello);
    surplus_describe(sandbox, &result->enforcement);
    result->admission = sandbox->admission.changes;
    if (limits->cpu_millis)
        result->enforcement.cpu = "supervisor";
    if (limits->pids < sandbox->base.spec.limits.of[LIMIT_PIDS])
        result->enforcement.pids = "supervisor";
}

bool pod_begin_step(struct sandbox *base, const struct job *step, struct sandbox_room incoming,
                    struct error *err)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    struct pod_live *live = &sandbox->live;
    struct wire_step limits = limits_for_agent(sandbox, step, incoming);
    const bool must_prove = !live->has_had_ip_sockets &&
                            needs_proof(sandbox->base.spec.authority.policy, step->authority);
    if (!plan_step(sandbox, step, incoming, &limits.padding, err) ||
        (must_prove && !prove_boundary(sandbox, err)))
        return false;
    pod_forget_step(sandbox);
    live->server = sandbox->job;
    live->has_had_ip_sockets |= limits.has_ip_sockets != 0;
    sandbox->job = step;
    describe_step(sandbox, &limits);
    delivery_open_tunnel(sandbox);
    connection_begin_step(&sandbox->connection, &limits);
    return true;
}

/* A program that has ended does not run either. */
bool pod_end_step(struct sandbox *base, struct error *err)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    struct agent_connection *connection = &sandbox->connection;
    make_idle(sandbox);
    tunnel_free(&connection->tunnel);
    base->has_changes = connection->stage != STAGE_RUNNING || connection->steps.idle.has_changes;
    if (connection->stage == STAGE_RUNNING || connection->stream_end == STREAM_ENDED)
        return true;
    outcome_settle_ending(sandbox);
    *err = sandbox->job->result->ending;
    return false;
}

bool pod_mark_stored(struct sandbox *base, struct error *err)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    if (!is_running(sandbox, err))
        return false;
    set_patience(sandbox);
    connection_mark_stored(&sandbox->connection);
    base->has_changes = false;
    return true;
}

void pod_forget_step(struct pod_sandbox *sandbox)
{
    if (!sandbox->live.server)
        return;
    tunnel_free(&sandbox->connection.tunnel); /* it leads to the step's proxy */
    sandbox->job = sandbox->live.server;
    sandbox->live.server = NULL;
}
