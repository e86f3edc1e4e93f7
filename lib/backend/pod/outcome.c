/* The result, from what the agent has said and, where it could not, from the pod's status. */
#include <string.h>

#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "run/job/denials.h"
#include "run/job/ending.h"
#include "sandbox/jail/monitor.h"

enum { STATUS_LAG_MS = 6000 };

/* Only there does the agent send a key. */
static bool is_under_gvisor(const struct pod_sandbox *sandbox)
{
    return sandbox->connection.link.heard_tags.is_on;
}

static const char *network_held_by(const struct pod_sandbox *sandbox)
{
    const struct authority *authority =
        sandbox->live.server ? sandbox->job->authority : &sandbox->base.spec.authority;
    const bool has_proxy = authority_has(authority, CAPABILITY_HTTP);
    if (!needs_boundary(authority) && !sandbox->live.has_had_ip_sockets)
        return "seccomp";
    if (sandbox->base.spec.authority.policy->kubernetes.accepts_unverified_network)
        return has_proxy ? "unverified+proxy" : "unverified";
    return has_proxy ? "network-policy+proxy" : "network-policy";
}

struct enforcement pod_enforcement(const struct pod_sandbox *sandbox,
                                   const struct wire_hello *hello)
{
    /* The first is a limit that the pod was given and that the agent could not see at work. */
    static const char *const cgroups[] = {"pod-limit", "cgroup-v1", "cgroup-v2"};
    return (struct enforcement){
        .memory = cgroups[hello->memory_cgroup],
        .pids = hello->has_task_limit ? "rlimit" : "supervisor",
        .cpu = cgroups[hello->cpu_cgroup],
        .network = network_held_by(sandbox),
        .syscalls = is_under_gvisor(sandbox) ? "gvisor+seccomp" : "seccomp",
        .filesystem = is_under_gvisor(sandbox) ? "gvisor"
                      : hello->landlock_abi    ? "container+landlock"
                                               : "container",
        .freeze = sandbox->base.spec.is_live ? "signal" : NULL,
    };
}

const char *outcome_runtime(const struct pod_sandbox *sandbox)
{
    const char *id = status_image_id(sandbox->seen.object);
    return id ? pool_printf(sandbox->base.pool, "%.500s", id) : NULL;
}

void outcome_note_progress(struct pod_sandbox *sandbox)
{
    const struct agent_connection *connection = &sandbox->connection;
    const struct wire_usage *usage = &connection->usage;
    struct result *result = sandbox->job->result;
    if (!result->started_at_ms && connection->may_have_run && connection->stage >= STAGE_RUNNING) {
        result->started_at_ms = unix_ms();
        launch_tell(sandbox, "running");
    }
    /* A walk of /proc can count both a process that ends and the one that takes its place. */
    const int64_t most_pids =
        connection->hello.has_task_limit ? connection->program.limits.pids : INT64_MAX;
    if (usage->pids_peak)
        result->usage = (struct run_usage){usage->cpu_ms, usage->memory_peak_bytes,
                                           MIN(usage->pids_peak, most_pids)};
    if (usage->denials & DENIED_PIDS)
        denial_add(sandbox->job, LIMIT_PIDS);
    if (usage->denials & DENIED_BYTES)
        denial_add(sandbox->job, LIMIT_WORKSPACE_BYTES);
}

/* Returns whether to look at the status again, once it may have changed. */
static bool await_status(struct pod_sandbox *sandbox, int64_t deadline_ms)
{
    if (steady_ms() >= deadline_ms || sandbox->seen.is_gone ||
        sandbox->seen.trouble.reason != REASON_NONE)
        return false;
    const int64_t next_ms = connection_linger(&sandbox->connection);
    await_change(sandbox->base.events, MIN(next_ms, deadline_ms));
    objects_follow_pod(sandbox);
    return true;
}

static void explain_lost_stream(const struct pod_sandbox *sandbox, enum stream_end stream_end,
                                struct error *ending)
{
    const struct kube_exec_outcome *outcome = kube_exec_outcome(sandbox->exec);
    if (stream_end == STREAM_SILENT)
        error_set(ending, REASON_CLUSTER_UNREACHABLE, "nothing came from the pod for %d s",
                  (int)(sandbox->connection.link.silence_ms / 1000));
    else if (outcome && outcome->end != KUBE_EXEC_EXITED)
        error_set(ending, REASON_CLUSTER_UNREACHABLE, "the stream from the pod broke: %.800s",
                  outcome->error.message);
    else
        error_set(ending, REASON_RUNNER_LOST,
                  "the pod's agent or its relay was killed, and the cluster does not say why%s",
                  is_under_gvisor(sandbox) ? "; under gVisor, the program can do that" : "");
}

/* That the agent has ended says less than how the stream did. */
void outcome_explain_loss(struct pod_sandbox *sandbox, enum stream_end stream_end,
                          struct error *why)
{
    if (stream_end == STREAM_GARBLED) {
        error_set(why, REASON_RUNNER_LOST, "the pod sent something that sbx-agent never would");
        return;
    }
    struct error unwatched;
    const bool may_wait = stream_end != STREAM_SILENT && objects_watch_pod(sandbox, &unwatched);
    const int64_t deadline_ms = steady_ms() + (may_wait ? STATUS_LAG_MS : 0);
    while (!status_is_fatal(sandbox->seen.object, sandbox->seen.is_gone, why) &&
           await_status(sandbox, deadline_ms))
        continue;
    if (why->reason == REASON_NONE || why->reason == REASON_RUNNER_LOST)
        explain_lost_stream(sandbox, stream_end, why);
}

static void explain_out_of_memory(const struct pod_sandbox *sandbox, int64_t peak_bytes)
{
    const int64_t lowered = sandbox->admission.lowered_memory_bytes;
    const struct job *job = sandbox->job;
    if (lowered && lowered < job->request.limits.of[LIMIT_MEMORY])
        error_set(&job->result->ending, REASON_MEMORY,
                  "the program ran out of memory in a pod whose limit the cluster's admission had "
                  "lowered to %s",
                  size_format_rounded(lowered).text);
    else
        ending_by_out_of_memory(job, peak_bytes);
}

static void ask_status_why(struct pod_sandbox *sandbox, struct error *ending)
{
    outcome_explain_loss(sandbox, sandbox->connection.stream_end, ending);
    if (sandbox->connection.stream_end != STREAM_ENDED)
        sandbox->loss = *ending;
    if (ending->reason != REASON_MEMORY)
        return;
    explain_out_of_memory(sandbox, UNMEASURED);
    /* The agent died too, so its last report is from before the peak. */
    sandbox->job->result->usage.memory_peak_bytes = UNMEASURED;
}

void outcome_explain_waking(struct error *ending)
{
    error_set(ending, REASON_ISOLATION,
              "the pod was ended, because a process in it did not stay stopped between steps");
}

static void explain_end(struct pod_sandbox *sandbox, struct error *ending)
{
    const struct job *job = sandbox->job;
    const struct agent_connection *connection = &sandbox->connection;
    switch (connection->end.cause) {
    case CAUSE_EXITED:
        ending_by_status(job->result, (int)connection->end.wait_status);
        break;
    case CAUSE_WALL_CLOCK:
        ending_by_limit(job, LIMIT_WALL_CLOCK, job->request.limits.of[LIMIT_WALL_CLOCK]);
        break;
    case CAUSE_CPU_TIME:
        ending_by_limit(job, LIMIT_CPU_TIME, connection->usage.cpu_ms);
        break;
    case CAUSE_MEMORY:
        explain_out_of_memory(sandbox, connection->usage.memory_peak_bytes);
        break;
    case CAUSE_FILES:
        ending_by_limit(job, LIMIT_WORKSPACE_FILES, connection->usage.files_peak);
        break;
    case CAUSE_PIDS:
        ending_by_limit(job, LIMIT_PIDS, connection->usage.pids_peak);
        break;
    case CAUSE_ABANDONED:
        error_set(ending, REASON_RUNNER_LOST,
                  "the pod stopped the program, having heard nothing from its runner for %d s",
                  (sandbox->connection.steps.phase == STEP_PHASE_IDLE ? WIRE_IDLE_SILENCE_MS
                                                                      : WIRE_SILENCE_MS) /
                      1000);
        break;
    case CAUSE_NOT_BEGUN:
        outcome_explain_failure(sandbox, ending);
        break;
    case CAUSE_NOT_FROZEN:
        outcome_explain_waking(ending);
        break;
    default:
        ask_status_why(sandbox, ending);
    }
}

void outcome_explain_failure(const struct pod_sandbox *sandbox, struct error *ending)
{
    const struct agent_connection *connection = &sandbox->connection;
    error_set(ending, connection->failure.is_execve ? REASON_RUNTIME_MISSING : REASON_ISOLATION,
              "cannot %s in the pod, whose image is %.300s: %s", connection->failure_text,
              sandbox->spec.image, strerror((int)connection->failure.error));
}

/* A start that ran out of time is best explained by what it was waiting for. */
static void explain_late_start(const struct pod_sandbox *sandbox, struct error *ending)
{
    const struct error late = *ending;
    const char *warning = sandbox->warning;
    if (sandbox->obstacle.reason != REASON_NONE)
        *ending = sandbox->obstacle;
    else
        error_set(ending, late.reason, "%.400s, and its pod was still %s%s%.400s", late.message,
                  sandbox->phase == PHASE_TALKING      ? "receiving the files"
                  : sandbox->phase >= PHASE_CONNECTING ? "pulling its image or starting"
                                                       : "being scheduled",
                  warning ? ": " : "", warning ? warning : "");
}

void outcome_settle_ending(struct pod_sandbox *sandbox)
{
    const enum stream_end stream_end = sandbox->connection.stream_end;
    struct error *ending = &sandbox->job->result->ending;
    /* The agent keeps the time too. If it saw the program end first, only the news was late. */
    if (ending->reason == REASON_WALL_CLOCK && sandbox->connection.end.cause == CAUSE_EXITED)
        ending->reason = REASON_NONE;
    if (ending->reason == REASON_WALL_CLOCK && !sandbox->connection.may_have_run)
        explain_late_start(sandbox, ending);
    else if (ending->reason != REASON_NONE)
        return;
    else if (stream_end == STREAM_ENDED)
        explain_end(sandbox, ending);
    else if (stream_end == STREAM_FAILED)
        outcome_explain_failure(sandbox, ending);
    else
        ask_status_why(sandbox, ending);
}

/* Where the pod could not hold its inputs or see its sockets, the result says so. */
static void add_denials(const struct pod_sandbox *sandbox)
{
    const struct job *job = sandbox->job;
    const unsigned seen = (unsigned)sandbox->connection.usage.denials;
    const bool lacks_monitor = seen & LACKS_MONITOR || is_under_gvisor(sandbox);
    denials_add_monitored(job, seen);
    if (job->request.inputs.count > 0 && !sandbox->base.spec.is_live)
        job->result->enforcement.inputs = lacks_monitor ? "mode" : "supervisor";
    if (seen & CHANGED_INPUTS)
        job_warn(job, "the program changed, moved or removed its copy of an input, which a pod "
                      "cannot always prevent; the original is untouched");
    job->result->has_unseen_sockets =
        lacks_monitor && strcmp(network_held_by(sandbox), "seccomp") == 0;
}

/* The ending of a step is the step server's to give, unless the pod ended with it. */
static void settle_live(struct pod_sandbox *sandbox)
{
    const struct job *job = sandbox->job;
    outcome_note_progress(sandbox);
    const bool has_ended_itself =
        sandbox->connection.stage == STAGE_OVER && sandbox->connection.end.cause != CAUSE_STOPPED;
    if (has_ended_itself && job->result->ending.reason == REASON_NONE)
        outcome_settle_ending(sandbox);
    add_denials(sandbox);
    job->result->runtime = sandbox->base.runtime;
    pod_forget_step(sandbox);
}

void outcome_settle(struct sandbox *base)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    if (base->spec.is_live && sandbox->job->result->started_at_ms) {
        settle_live(sandbox);
        return;
    }
    const struct job *job = sandbox->job;
    const struct agent_connection *connection = &sandbox->connection;
    struct result *result = job->result;
    objects_follow_pod(sandbox);
    outcome_note_progress(sandbox);
    if (connection->may_have_run &&
        !result->started_at_ms) /* no answer is no proof that it did not */
        result->started_at_ms = result->ended_at_ms;
    outcome_settle_ending(sandbox);
    add_denials(sandbox);
    if (!result->started_at_ms) {
        result->enforcement = (struct enforcement){0};
        result->runtime = NULL;
        return;
    }

    /* A session cannot be kept without the digest. A result only says less. */
    const bool is_worth_waiting = !cancel_cause() && !strstr(sandbox->spec.image, "@sha256:");
    const int64_t wait_ms = job->step ? REQUEST_MS : is_worth_waiting ? STATUS_LAG_MS : 0;
    const int64_t deadline_ms =
        steady_ms() + (connection->stream_end == STREAM_ENDED ? wait_ms : 0);
    while (!status_image_id(sandbox->seen.object) && await_status(sandbox, deadline_ms))
        continue;
    if (status_image_id(sandbox->seen.object))
        result->runtime = outcome_runtime(sandbox);
}
