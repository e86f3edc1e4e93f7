/* From nothing to an agent that has said hello. No step here sends any of the program, so each may
 * be tried again. */
#include <string.h>

#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "backend/pod/warm.h"
#include "core/base/clock.h"

enum {
    WAIT_MS = 3000, /* with an obstacle that nothing suggests will pass */
    TICK_MS = 100,
    MOUNT_MS = 300, /* no kubelet starts a pod with volumes sooner */
};

/* A spare does not end by itself, so its room is nothing to wait for. */
static void set_placed(struct sandbox *sandbox, bool is_placed)
{
    if (sandbox->is_spare)
        return;
    sandbox->site->placed_count += is_placed - sandbox->is_placed;
    sandbox->is_placed = is_placed;
}

static void set_queued(struct sandbox *sandbox, bool is_queued)
{
    pthread_mutex_lock(&sandbox->site->queue_lock);
    struct sandbox **place = &sandbox->site->queue;
    while (*place && *place != sandbox)
        place = &(*place)->next_in_queue;
    if (is_queued && !sandbox->is_spare)
        *place = sandbox;
    else if (*place)
        *place = sandbox->next_in_queue;
    pthread_mutex_unlock(&sandbox->site->queue_lock);
}

/* Otherwise newcomers would take each place that comes free, and the first would starve. */
static bool is_behind_another(const struct sandbox *sandbox)
{
    pthread_mutex_lock(&sandbox->site->queue_lock);
    const struct sandbox *first = sandbox->site->queue;
    while (first && strcmp(first->spec.namespace, sandbox->spec.namespace) != 0)
        first = first->next_in_queue;
    pthread_mutex_unlock(&sandbox->site->queue_lock);
    return first && first != sandbox;
}

void launch_withdraw(struct sandbox *sandbox)
{
    set_queued(sandbox, false);
    set_placed(sandbox, false);
}

static bool enter(struct sandbox *sandbox, enum phase phase)
{
    sandbox->phase = phase;
    sandbox->obstacle.reason = REASON_NONE;
    sandbox->retry_ms = 0;
    return true;
}

static bool is_lack_of_room(enum reason reason)
{
    return reason == REASON_QUOTA || reason == REASON_UNSCHEDULABLE;
}

bool launch_needs_room(const struct sandbox *sandbox)
{
    return is_lack_of_room(sandbox->obstacle.reason);
}

static bool claim_warm_pod(struct sandbox *sandbox, struct error *err)
{
    const struct job *job = sandbox->job;
    const bool is_claimed = warm_claim(sandbox);
    set_placed(sandbox, is_claimed);
    if (is_claimed)
        sandbox_tell(sandbox, "claimed");
    return (is_claimed || run_record_activate(job->record, &sandbox->resources, err)) &&
           (!gate_needs_approval(job->gate) || run_record_sync(job->record, err)) &&
           enter(sandbox, is_claimed ? PHASE_CONNECTING : PHASE_AGENT);
}

/* Room comes free when this runner's other pods end. A request that names its own start timeout
 * waits all of it, as an autoscaler needs. */
static void keep_hope(struct sandbox *sandbox, enum reason reason)
{
    const struct contract *contract = sandbox->job->contract;
    const bool is_patient = contract->request.limits.of[LIMIT_START_TIMEOUT] &&
                            !contract->is_default[LIMIT_START_TIMEOUT];
    if (sandbox->obstacle.reason == REASON_NONE ||
        (is_lack_of_room(reason) && (is_patient || sandbox->site->placed_count > 0)))
        sandbox->hopeful_ms = steady_ms();
    sandbox->retry_ms = steady_ms() + TICK_MS;
}

/* Whether to go on waiting for what is in `err` to pass. */
static bool wait_out(struct sandbox *sandbox, const struct error *err)
{
    if (err->reason != sandbox->obstacle.reason)
        sandbox_tell(sandbox, pool_printf(sandbox->job->pool, "waiting: %s", err->message));
    keep_hope(sandbox, err->reason);
    sandbox->obstacle = *err;
    return steady_ms() - sandbox->hopeful_ms < WAIT_MS;
}

static bool create_pod(struct sandbox *sandbox, struct error *err)
{
    if (is_behind_another(sandbox)) {
        set_queued(sandbox, true);
        keep_hope(sandbox, REASON_QUOTA);
        error_set(&sandbox->obstacle, REASON_QUOTA,
                  "other runs are waiting for room in the quota of namespace %s",
                  sandbox->spec.namespace);
        return true;
    }
    if (!objects_create_pod(sandbox, err)) {
        set_queued(sandbox, err->reason == REASON_QUOTA);
        return err->reason == REASON_QUOTA && wait_out(sandbox, err);
    }
    set_placed(sandbox, true);
    set_queued(sandbox, false);
    sandbox_tell(sandbox, "scheduling");
    return enter(sandbox, PHASE_SCHEDULING);
}

static bool is_pod_well(const struct sandbox *sandbox, struct error *err)
{
    if (!status_is_fatal(sandbox->seen, sandbox->is_gone, err))
        return true;
    if (err->reason == REASON_RUNNER_LOST) /* nothing ran, so nothing is lost */
        err->reason = REASON_ISOLATION;
    return false;
}

static bool await_node(struct sandbox *sandbox, struct error *err)
{
    const bool is_unschedulable = status_is_unschedulable(sandbox->seen, err);
    set_placed(sandbox, !is_unschedulable);
    if (sandbox->watch_trouble.reason != REASON_NONE)
        *err = sandbox->watch_trouble;
    if (is_unschedulable || sandbox->watch_trouble.reason != REASON_NONE)
        return wait_out(sandbox, err);

    const char *node = status_node(sandbox->seen);
    sandbox->obstacle.reason = REASON_NONE;
    sandbox->retry_ms = INT64_MAX;
    if (!node)
        return true;
    sandbox_tell(sandbox, pool_printf(sandbox->job->pool, "pulling and starting %s on %s",
                                      sandbox->spec.image, node));
    enter(sandbox, PHASE_CONNECTING);
    sandbox->scheduled_ms = steady_ms();
    sandbox->retry_ms = sandbox->scheduled_ms + MOUNT_MS;
    return true;
}

static bool call_agent(struct sandbox *sandbox, struct error *err)
{
    const char *argv[] = {LAYOUT_AGENT_PATH, LAYOUT_RELAY, NULL};
    const struct kube_command command = {
        sandbox->spec.namespace, sandbox->spec.name, POD_CONTAINER, {argv, 2}};
    sandbox->exec = kube_exec_start(sandbox->site->kube, kube_within(REQUEST_MS), &command, err);
    if (!sandbox->exec)
        return false;
    connection_connect(&sandbox->connection, kube_exec_fd(sandbox->exec));
    return wake_on_change(sandbox->epoll, kube_exec_fd(sandbox->exec)) ||
           fail_errno(err, REASON_ISOLATION, "cannot wait for the pod");
}

/* The pod's status lags by a second or two, so asking again is the quickest way to know. */
static bool retry_call(struct sandbox *sandbox, struct error *err)
{
    const struct kube_exec_outcome *outcome = kube_exec_outcome(sandbox->exec);
    const bool is_early = outcome && outcome->end == KUBE_EXEC_NOT_RUNNING;
    if (!outcome)
        error_set(err, REASON_CLUSTER_UNREACHABLE, "the pod's agent did not answer");
    else if (outcome->end == KUBE_EXEC_EXITED)
        error_set(err, REASON_ISOLATION, "the pod's agent ended with code %d: %.500s",
                  outcome->exit_code, outcome->stderr_text);
    else
        *err = outcome->error;
    kube_exec_close(&sandbox->exec);
    if (!is_early)
        return err->reason != REASON_FORBIDDEN && wait_out(sandbox, err);

    const int64_t now = steady_ms();
    sandbox->obstacle.reason = REASON_NONE;
    sandbox->retry_ms = now + MIN(MAX((now - sandbox->scheduled_ms) / 16, 25), 1000);
    return true;
}

/* The kubelet would try for ever. The words are containerd's and CRI-O's. */
static bool has_runtime_class(struct sandbox *sandbox, struct error *err)
{
    if (steady_ms() - MAX(sandbox->asked_ms, sandbox->scheduled_ms) < WAIT_MS)
        return true;
    objects_read_warning(sandbox);
    sandbox->asked_ms = steady_ms();
    const char *warning = sandbox->warning ? sandbox->warning : "";
    return (!strstr(warning, "no runtime for") &&
            !strstr(warning, "failed to find runtime handler")) ||
           fail(err, REASON_ISOLATION, "the node lacks the pod's RuntimeClass: %s", warning);
}

/* The pod may have waited long for quota, a node or its image. */
static bool is_still_trusted(struct gate *gate, struct error *err)
{
    return !gate || !gate->issuer || gate_check(gate, err);
}

/* sbx-reap may have taken the ConfigMap for unused just before this run showed itself. The kubelet
 * tries the mount again. */
static bool keeps_agent(struct sandbox *sandbox, struct error *err)
{
    if (!sandbox->warning || !strstr(sandbox->warning, kube_metadata(sandbox->spec.agent, "name")))
        return true;
    sandbox->warning = NULL;
    return objects_provide_agent(sandbox, err);
}

static bool has_required_runtime(const struct sandbox *sandbox, struct error *err)
{
    const struct job *job = sandbox->job;
    const char *required = job->provisions.required_runtime;
    if (!required || strcmp(required, outcome_runtime(sandbox)) == 0)
        return true;
    ending_by_other_runtime(job, outcome_runtime(sandbox));
    *err = job->result->ending;
    return false;
}

static bool connect_to_agent(struct sandbox *sandbox, struct error *err)
{
    if (!sandbox->exec && steady_ms() < sandbox->retry_ms)
        return true;
    if (!sandbox->exec && (!has_runtime_class(sandbox, err) || !keeps_agent(sandbox, err) ||
                           !call_agent(sandbox, err)))
        return false;
    sandbox->retry_ms = connection_advance(&sandbox->connection);
    if (sandbox->connection.stage == STAGE_OVER)
        return retry_call(sandbox, err);
    if (sandbox->connection.stage != STAGE_GREETED || sandbox->is_spare)
        return true;
    const bool needs_proof = needs_boundary(sandbox->job->authority) &&
                             !sandbox->site->terms.policy->kubernetes.accepts_unverified_network;
    if (sandbox->job->provisions.required_runtime && !status_image_id(sandbox->seen))
        return true;
    if (!has_required_runtime(sandbox, err) || (needs_proof && !boundary_advance(sandbox, err)))
        return false;
    if (needs_proof && !sandbox->boundary.is_proven)
        return true;
    if (!is_still_trusted(sandbox->job->gate, err))
        return false;
    offer_program(sandbox);
    return enter(sandbox, PHASE_TALKING);
}

bool launch_advance(struct sandbox *sandbox, struct error *err)
{
    switch (sandbox->phase) {
    case PHASE_CLAIM:
        return claim_warm_pod(sandbox, err);
    case PHASE_AGENT:
        return objects_provide_agent(sandbox, err) && enter(sandbox, PHASE_NETWORK_POLICY);
    case PHASE_NETWORK_POLICY:
        return objects_create_network_policy(sandbox, err) && enter(sandbox, PHASE_POD);
    case PHASE_POD:
        return steady_ms() < sandbox->retry_ms || create_pod(sandbox, err);
    case PHASE_SCHEDULING:
        return is_pod_well(sandbox, err) && await_node(sandbox, err);
    default:
        return is_pod_well(sandbox, err) && connect_to_agent(sandbox, err);
    }
}
