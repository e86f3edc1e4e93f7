#include "backend/pod/boundary.h"

#include <errno.h>
#include <unistd.h>

#include "backend/pod/network_policy.h"
#include "backend/pod/sandbox.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"

#define FIX_CANARY FIX_MARK "apply sbx-pod --manifests under this policy, and wait for its canary"

enum { LATE_POLICY_MS = 3000, RETRY_MS = 200 };

bool needs_boundary(const struct authority *authority)
{
    return authority_has(authority, CAPABILITY_HTTP) || authority_has(authority, CAPABILITY_CIDR);
}

bool needs_proof(const struct policy *policy, const struct authority *authority)
{
    return needs_boundary(authority) && !policy->kubernetes.accepts_unverified_network;
}

bool needs_canary(const struct policy *policy)
{
    bool has_network = false;
    for (size_t i = 0; i < policy->capabilities.count; i++) {
        const enum capability_kind kind = policy->capabilities.items[i].kind;
        has_network |= kind != CAPABILITY_LANGUAGE && kind != CAPABILITY_DATA;
    }
    return has_network && !policy->kubernetes.accepts_unverified_network;
}

static const char *address_of(const json_t *pod, size_t index)
{
    return doc_text(json_array_get(kube_field(pod, "status.podIPs"), index), "ip");
}

static bool is_ready(const json_t *pod)
{
    return json_is_true(kube_field(pod, "status.containerStatuses.0.ready")) &&
           address_of(pod, 0) && kube_metadata(pod, "name") &&
           !kube_metadata(pod, "deletionTimestamp");
}

static json_t *list(const struct pod_sandbox *sandbox, enum kube_kind kind, const char *labels,
                    struct error *err)
{
    const struct kube_selector selector = {kind, sandbox->spec.namespace, labels};
    json_t *all = kube_list(sandbox->backend->kube, kube_within(REQUEST_MS), &selector, err);
    return all ? doc_keep(sandbox->base.pool, all) : NULL;
}

static bool find_canary(struct pod_sandbox *sandbox, struct error *err)
{
    const json_t *pods = list(sandbox, KUBE_POD, "app.kubernetes.io/name=" CANARY_NAME, err);
    const json_t *items = json_object_get(pods, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        if (is_ready(json_array_get(items, i)))
            sandbox->boundary.canary = json_array_get(items, i);
    return pods && (sandbox->boundary.canary ||
                    fail(err, REASON_NETWORK_UNVERIFIED,
                         "no canary is ready in the namespace %s, so nothing shows that the pod's "
                         "network is closed" FIX_CANARY,
                         sandbox->spec.namespace));
}

/* The pod's own, with any that admission or a controller added. Those of a claim may still be on
 * their way from its Sandbox. */
static json_t *read_labels(const struct pod_sandbox *sandbox, struct error *err)
{
    json_auto_t *pod = NULL;
    if (!kube_get(sandbox->backend->kube, kube_within(REQUEST_MS), &sandbox->pod.ref, &pod, err))
        return NULL;
    json_t *labels = json_copy(kube_field(sandbox->spec.pod, "metadata.labels"));
    json_object_update_missing(labels, kube_field(pod, "metadata.labels"));
    return labels;
}

/* A failed call proves the pod's own policy only if the canary would have let it in, and that
 * policy is the boundary only if no other adds to it. */
static bool check_policies(const struct pod_sandbox *sandbox, struct error *err)
{
    json_t *policies = json_object_get(list(sandbox, KUBE_NETWORK_POLICY, NULL, err), "items");
    json_auto_t *labels = policies ? read_labels(sandbox, err) : NULL;
    if (!labels)
        return false;
    const json_t *canary_labels = kube_field(sandbox->boundary.canary, "metadata.labels");
    bool is_canary_open = false;
    for (size_t i = json_array_size(policies); i-- > 0;) {
        const json_t *policy = json_array_get(policies, i);
        is_canary_open |= network_policy_admits_all(policy, canary_labels);
        if (is_same_text(kube_metadata(policy, "name"), sandbox->spec.name) &&
            json_equal(json_object_get(policy, "spec"),
                       json_object_get(sandbox->spec.network_policy, "spec")))
            json_array_remove(policies, i);
    }
    const json_t *opening = network_policy_opening(policies, labels);
    const char *name = kube_metadata(opening, "name");
    if (opening)
        return fail(err, REASON_NETWORK_UNVERIFIED,
                    "the NetworkPolicy %.253s allows the pod traffic that its contract does "
                    "not" FIX_MARK "delete it, or narrow its podSelector",
                    name ? name : "");
    return is_canary_open || fail(err, REASON_NETWORK_UNVERIFIED,
                                  "no NetworkPolicy lets everyone reach the canary" FIX_CANARY);
}

/* Its status can be most of a minute stale, so it is asked to call its own address, now. */
static bool check_alive(const struct pod_sandbox *sandbox, struct error *err)
{
    const json_t *canary = sandbox->boundary.canary;
    const struct node words = {.value = kube_field(canary, "spec.containers.0.command")};
    struct kube_command command = {sandbox->spec.namespace, kube_metadata(canary, "name"),
                                   CANARY_NAME};
    if (!read_strings(&words, sandbox->base.pool, &command.argv, err))
        return false;
    for (size_t i = 0; address_of(canary, i); i++)
        strings_add(sandbox->base.pool, &command.argv, address_of(canary, i));

    const struct kube_wait wait = kube_within(REQUEST_MS);
    AUTO_EXEC struct kube_exec *exec = kube_exec_start(sandbox->backend->kube, wait, &command, err);
    if (!exec)
        return false;
    struct pollfd output = {kube_exec_fd(exec), POLLIN};
    while (!kube_exec_outcome(exec) && steady_ms() < wait.deadline_ms && !cancel_cause())
        if (cancel_poll(&output, 1, poll_timeout_until(wait.deadline_ms)))
            (void)!read(output.fd, (char[256]){0}, 256);
    const struct kube_exec_outcome *outcome = kube_exec_outcome(exec);
    return (outcome && outcome->end == KUBE_EXEC_EXITED && outcome->exit_code == 0) ||
           fail(err, cancel_cause() ? REASON_CANCELLED : REASON_NETWORK_UNVERIFIED,
                "the canary %.253s does not answer itself, so not reaching it shows "
                "nothing" FIX_CANARY,
                command.pod);
}

/* Plugins drop, or reject in one of several ways. Any other error is the caller's own. */
static bool is_blocked(int64_t error)
{
    return error == ETIMEDOUT || error == ECONNREFUSED || error == EHOSTUNREACH ||
           error == ENETUNREACH || error == EPERM || error == EACCES;
}

static bool take_answer(struct pod_sandbox *sandbox, struct error *err)
{
    struct boundary *boundary = &sandbox->boundary;
    sandbox->connection.probe = PROBE_NONE;
    if (is_blocked(sandbox->connection.probe_error)) {
        boundary->blocked_count++;
        return true;
    }
    boundary->next_call_ms = steady_ms() + RETRY_MS;
    if (steady_ms() < boundary->timeout_ms)
        return true;
    if (sandbox->connection.probe_error)
        return fail(err, REASON_NETWORK_UNVERIFIED, "the pod could not try to reach the canary");
    return fail(err, REASON_NETWORK_UNVERIFIED,
                "the pod reached the canary, so this cluster does not enforce its "
                "NetworkPolicy" FIX_MARK "use a network plugin that does, such as Calico or "
                "Cilium, or set kubernetes.accept_unverified_network in the policy");
}

bool boundary_advance(struct pod_sandbox *sandbox, struct error *err)
{
    struct boundary *boundary = &sandbox->boundary;
    struct agent_connection *connection = &sandbox->connection;
    if (!boundary->canary) {
        if (!find_canary(sandbox, err))
            return false;
        boundary->timeout_ms = steady_ms() + LATE_POLICY_MS;
    }
    if (connection->probe == PROBE_ASKED)
        return true;
    if (connection->probe == PROBE_ANSWERED && !take_answer(sandbox, err))
        return false;

    const char *address = address_of(boundary->canary, boundary->blocked_count);
    if (!address)
        return boundary->is_proven = check_policies(sandbox, err) && check_alive(sandbox, err);
    if (steady_ms() >= boundary->next_call_ms)
        connection_probe(connection, address, CANARY_PORT);
    sandbox->retry_ms = MIN(sandbox->retry_ms, boundary->next_call_ms);
    return true;
}
