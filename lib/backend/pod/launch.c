/* From nothing to an agent that has said hello. No step here sends any of the program, so each may
 * be tried again. */
#include <string.h>

#include "backend/pod/prospect.h"
#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"

enum {
    WAIT_MS = 3000,        /* with an obstacle that nothing suggests will pass */
    SIGN_WAIT_MS = 15000,  /* the cluster autoscaler looks every 10 s, at pods older than 2 s */
    WARM_WAIT_MS = 180000, /* in place of a start timeout */
    TICK_MS = 100,
    EVENTS_MS = 1000,
    MOUNT_MS = 300, /* no kubelet starts a pod with volumes sooner */
};

void launch_tell(const struct pod_sandbox *sandbox, const char *progress)
{
    if (sandbox->backend->options.tell && sandbox->job)
        sandbox->backend->options.tell("%s: %s", sandbox->spec.name, progress);
}

/* A warm pod does not end by itself, so its room is nothing to wait for. */
static void set_placed(struct pod_sandbox *sandbox, bool is_placed)
{
    if (!sandbox->job)
        return;
    sandbox->backend->placed_count += is_placed - sandbox->is_placed;
    sandbox->is_placed = is_placed;
}

static void set_queued(struct pod_sandbox *sandbox, bool is_queued)
{
    pthread_mutex_lock(&sandbox->backend->queue_lock);
    struct pod_sandbox **place = &sandbox->backend->queue;
    while (*place && *place != sandbox)
        place = &(*place)->next_in_queue;
    if (is_queued && sandbox->job)
        *place = sandbox;
    else if (*place)
        *place = sandbox->next_in_queue;
    pthread_mutex_unlock(&sandbox->backend->queue_lock);
}

/* Otherwise newcomers would take each place that comes free, and the first would starve. */
static bool is_behind_another(const struct pod_sandbox *sandbox)
{
    pthread_mutex_lock(&sandbox->backend->queue_lock);
    const struct pod_sandbox *first = sandbox->backend->queue;
    while (first && strcmp(first->spec.namespace, sandbox->spec.namespace) != 0)
        first = first->next_in_queue;
    pthread_mutex_unlock(&sandbox->backend->queue_lock);
    return first && first != sandbox;
}

void launch_withdraw(struct pod_sandbox *sandbox)
{
    set_queued(sandbox, false);
    set_placed(sandbox, false);
}

static bool enter(struct pod_sandbox *sandbox, enum pod_phase phase)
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

enum reason launch_shortage(const struct pod_sandbox *sandbox)
{
    return is_lack_of_room(sandbox->obstacle.reason) ? sandbox->obstacle.reason : REASON_NONE;
}

void launch_note_claim(struct pod_sandbox *sandbox)
{
    set_placed(sandbox, true);
    launch_tell(sandbox, "claimed");
}

/* Room comes free when this runner's other pods end. A request that names its own start timeout
 * waits all of it. */
static void keep_hope(struct pod_sandbox *sandbox, enum reason reason)
{
    const struct job *job = sandbox->job;
    const bool is_patient = job && job->request.limits.of[LIMIT_START_TIMEOUT] &&
                            !job->contract->is_default[LIMIT_START_TIMEOUT];
    const bool is_room_coming = sandbox->base.is_room_coming || sandbox->backend->placed_count > 0;
    if (sandbox->obstacle.reason == REASON_NONE ||
        (is_lack_of_room(reason) && (is_patient || is_room_coming)))
        sandbox->hopeful_ms = steady_ms();
    sandbox->retry_ms = steady_ms() + TICK_MS;
}

/* Whether to go on waiting for what is in `err` to pass. A warm pod waits for no quota. */
static bool wait_out(struct pod_sandbox *sandbox, enum prospect prospect, const struct error *err)
{
    if (!sandbox->job &&
        (err->reason == REASON_QUOTA || steady_ms() - sandbox->created_ms >= WARM_WAIT_MS))
        return false;
    if (err->reason != sandbox->obstacle.reason)
        launch_tell(sandbox, pool_printf(sandbox->base.pool, "waiting: %s", err->message));
    keep_hope(sandbox, err->reason);
    if (prospect == PROSPECT_PASSING)
        sandbox->hopeful_ms = steady_ms();
    sandbox->obstacle = *err;
    return steady_ms() - sandbox->hopeful_ms <
           (prospect == PROSPECT_UNKNOWN ? SIGN_WAIT_MS : WAIT_MS);
}

/* Asked for less often as the wait grows, since many pods may be waiting. */
static const json_t *recent_events(struct pod_sandbox *sandbox)
{
    const int64_t age_ms = steady_ms() - sandbox->created_ms;
    if (steady_ms() - sandbox->asked_ms >= MIN(EVENTS_MS + age_ms / 16, WAIT_MS - EVENTS_MS))
        objects_read_events(sandbox);
    return sandbox->events;
}

static bool create_pod(struct pod_sandbox *sandbox, struct error *err)
{
    if (!sandbox->controlled.object.uid && is_behind_another(sandbox)) {
        set_queued(sandbox, true);
        keep_hope(sandbox, REASON_QUOTA);
        error_set(err, REASON_QUOTA, "other runs are waiting for room in the quota of namespace %s",
                  sandbox->spec.namespace);
        sandbox->obstacle = *err;
        return sandbox->job != NULL;
    }
    if (!objects_create_pod(sandbox, err)) {
        set_queued(sandbox, err->reason == REASON_QUOTA);
        return err->reason == REASON_QUOTA && wait_out(sandbox, PROSPECT_NONE, err);
    }
    if (!sandbox->pod.uid) /* its Sandbox's controller has yet to make it */
        return true;
    /* That place is left to runs, which may be another runner's. */
    if (!sandbox->job && !objects_have_room_for_another(sandbox))
        return fail(err, REASON_QUOTA, "it would take the last place in the quota of namespace %s",
                    sandbox->spec.namespace);
    set_placed(sandbox, true);
    set_queued(sandbox, false);
    launch_tell(sandbox, "scheduling");
    return enter(sandbox, PHASE_SCHEDULING);
}

static bool is_pod_well(const struct pod_sandbox *sandbox, struct error *err)
{
    if (!status_is_fatal(sandbox->seen.object, sandbox->seen.is_gone, err))
        return true;
    if (err->reason == REASON_RUNNER_LOST) /* nothing ran, so nothing is lost */
        err->reason = REASON_ISOLATION;
    return false;
}

static bool await_node(struct pod_sandbox *sandbox, struct error *err)
{
    const bool is_unschedulable = status_is_unschedulable(sandbox->seen.object, err);
    set_placed(sandbox, !is_unschedulable);
    if (sandbox->seen.trouble.reason != REASON_NONE) {
        *err = sandbox->seen.trouble;
        return wait_out(sandbox, PROSPECT_NONE, err);
    }
    const bool has_autoscaler = sandbox->base.spec.authority.policy->kubernetes.has_autoscaler;
    if (is_unschedulable) {
        const enum prospect prospect =
            prospect_of_node(sandbox->seen.object, recent_events(sandbox), has_autoscaler);
        const bool may_have_promise = prospect == PROSPECT_NONE && sandbox->are_events_late;
        return wait_out(sandbox, may_have_promise ? PROSPECT_UNKNOWN : prospect, err);
    }

    const char *node = kube_text(sandbox->seen.object, "spec.nodeName");
    sandbox->obstacle.reason = REASON_NONE;
    sandbox->retry_ms = INT64_MAX;
    if (!node)
        return true;
    launch_tell(sandbox, pool_printf(sandbox->base.pool, "pulling and starting %s on %s",
                                     sandbox->spec.image, node));
    enter(sandbox, PHASE_CONNECTING);
    sandbox->scheduled_ms = steady_ms();
    sandbox->retry_ms = sandbox->scheduled_ms + MOUNT_MS;
    return true;
}

static bool call_agent(struct pod_sandbox *sandbox, struct error *err)
{
    const char *argv[] = {LAYOUT_AGENT_PATH, LAYOUT_RELAY, NULL};
    const struct kube_command command = {
        sandbox->spec.namespace, sandbox->spec.name, POD_CONTAINER, {argv, 2}};
    sandbox->exec = kube_exec_start(sandbox->backend->kube, kube_within(REQUEST_MS), &command, err);
    if (!sandbox->exec)
        return false;
    connection_connect(&sandbox->connection, kube_exec_fd(sandbox->exec));
    return wake_on_change(sandbox->base.events, kube_exec_fd(sandbox->exec)) ||
           fail_errno(err, REASON_ISOLATION, "cannot wait for the pod");
}

/* The status stays as it is while the kubelet pulls again, so the agent is called meanwhile. */
static bool wait_for_image(struct pod_sandbox *sandbox, struct error *err)
{
    const char *message = NULL;
    const enum prospect prospect = prospect_of_pull(&message, recent_events(sandbox));
    if (message) /* the status may say no more than that it is backing off */
        error_set(err, REASON_IMAGE_PULL, "the node cannot get the image: %.600s", message);
    return prospect == PROSPECT_PASSING && wait_out(sandbox, prospect, err);
}

/* The pod's status lags by a second or two, so asking again is the quickest way to know. */
static bool retry_call(struct pod_sandbox *sandbox, struct error *err)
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
    if (!is_early) {
        if (err->reason == REASON_FORBIDDEN ||
            !wait_out(sandbox, prospect_of_exec(err->message), err))
            return false;
    } else if (!status_has_failed_pull(sandbox->seen.object, err)) {
        sandbox->obstacle.reason = REASON_NONE;
    } else if (!wait_for_image(sandbox, err)) {
        return false;
    }
    const int64_t now = steady_ms();
    sandbox->retry_ms = now + MIN(MAX((now - sandbox->scheduled_ms) / 16, 25), 1000);
    return true;
}

/* The kubelet would try for ever. The words are containerd's and CRI-O's. */
static bool has_runtime_class(struct pod_sandbox *sandbox, struct error *err)
{
    if (steady_ms() - MAX(sandbox->asked_ms, sandbox->scheduled_ms) < WAIT_MS)
        return true;
    objects_read_events(sandbox);
    const char *warning = sandbox->warning ? sandbox->warning : "";
    return (!strstr(warning, "no runtime for") &&
            !strstr(warning, "failed to find runtime handler")) ||
           fail(err, REASON_ISOLATION, "the node lacks the pod's RuntimeClass: %s", warning);
}

/* sbx-reap may have taken the ConfigMap for unused just before this run showed itself. The kubelet
 * tries the mount again. */
static bool keeps_agent(struct pod_sandbox *sandbox, struct error *err)
{
    if (!sandbox->warning || !strstr(sandbox->warning, kube_metadata(sandbox->spec.agent, "name")))
        return true;
    sandbox->warning = NULL;
    return objects_provide_agent(sandbox, err);
}

static bool connect_to_agent(struct pod_sandbox *sandbox, struct error *err)
{
    if (!sandbox->exec && steady_ms() < sandbox->retry_ms)
        return true;
    if (!sandbox->exec && (!has_runtime_class(sandbox, err) || !keeps_agent(sandbox, err) ||
                           !call_agent(sandbox, err)))
        return false;
    sandbox->retry_ms = connection_advance(&sandbox->connection);
    if (sandbox->connection.stream_end == STREAM_FAILED && sandbox->phase == PHASE_FITTING) {
        outcome_explain_failure(sandbox, err);
        return false;
    }
    if (sandbox->connection.stage == STAGE_OVER) {
        sandbox->phase = PHASE_CONNECTING;
        return retry_call(sandbox, err);
    }
    if (sandbox->connection.stage != STAGE_GREETED)
        return true;
    if (sandbox->phase == PHASE_CONNECTING) {
        /* An exec goes by name, which a controller gives to the next pod too. */
        if (sandbox->spec.is_controlled && !controlled_own_pod(sandbox, err))
            return false;
        enter(sandbox, PHASE_FITTING);
        surplus_hand_over(sandbox);
    }
    if (!sandbox->connection.awaits_answer) {
        sandbox->phase = PHASE_READY;
        sandbox->connection.link.silence_ms = WIRE_SILENCE_MS;
    }
    return true;
}

bool launch_advance(struct pod_sandbox *sandbox, struct error *err)
{
    switch (sandbox->phase) {
    case PHASE_AGENT:
        return objects_provide_agent(sandbox, err) &&
               enter(sandbox, sandbox->spec.is_controlled ? PHASE_POD : PHASE_NETWORK_POLICY);
    case PHASE_NETWORK_POLICY:
        return objects_create(sandbox, &sandbox->network_policy, sandbox->spec.network_policy,
                              err) &&
               enter(sandbox, PHASE_POD);
    case PHASE_POD:
        return steady_ms() < sandbox->retry_ms || create_pod(sandbox, err);
    case PHASE_SCHEDULING:
        return is_pod_well(sandbox, err) && await_node(sandbox, err);
    default:
        return is_pod_well(sandbox, err) && connect_to_agent(sandbox, err);
    }
}
