/* A run's objects where a Sandbox's controller makes the pod. The first pod that is seen is the
 * run's. One that replaces it has another uid, and is never sent a program. */
#include "backend/pod/agent_sandbox.h"
#include "backend/pod/sandbox.h"
#include "core/base/clock.h"
#include "core/base/text.h"

enum { PROMPT_MS = 500, USUAL_ANSWER_MS = 1000 };

static void add_owner(json_t *owners, const struct pod_object *object)
{
    const struct kube_resource *kind = &kube_resources[object->ref.kind];
    json_array_append_new(owners,
                          json_pack("{ssssssss}", "apiVersion", kind->api_version, "kind",
                                    kind->kind, "name", object->ref.name, "uid", object->uid));
}

/* The cluster deletes the NetworkPolicy once the Sandbox and the pod are both gone. */
static void put_owners(json_t *object, const struct pod_sandbox *sandbox)
{
    json_t *owners = put_array(json_object_get(object, "metadata"), "ownerReferences");
    add_owner(owners, &sandbox->controlled.object);
    if (sandbox->pod.uid)
        add_owner(owners, &sandbox->pod);
}

/* The Sandbox is first, so that nothing is ever without an end. Its pod waits for the runner. */
static bool create(struct pod_sandbox *sandbox, struct error *err)
{
    struct pod_controlled *controlled = &sandbox->controlled;
    struct kube_creation creation;
    if (!agent_sandbox_create(sandbox->backend->kube, kube_despite_cancel(REQUEST_MS),
                              sandbox->spec.pod, sandbox->spec.seconds, &creation, err)) {
        controlled->object.may_exist |= creation.may_exist;
        return false;
    }
    controlled->created_ms = controlled->prompted_ms = steady_ms();
    if (!rfc3339_parse(kube_metadata(creation.object, "creationTimestamp") ?: "",
                       &controlled->created_unix_ms))
        controlled->created_unix_ms = unix_ms();
    return objects_take(sandbox, &controlled->object, creation.object, err);
}

static bool create_network_policy(struct pod_sandbox *sandbox, struct error *err)
{
    json_auto_t *manifest = json_deep_copy(sandbox->spec.network_policy);
    put_owners(manifest, sandbox);
    return objects_create(sandbox, &sandbox->network_policy, manifest, err) != NULL;
}

static bool find_pod(const struct pod_sandbox *sandbox, struct kube_wait wait, json_t **pod,
                     struct error *err)
{
    const struct pod_object *object = &sandbox->controlled.object;
    return agent_sandbox_find_pod(sandbox->backend->kube, wait, &object->ref, object->uid, pod,
                                  err);
}

static bool take_pod(struct pod_sandbox *sandbox, json_t *pod, struct error *err)
{
    if (!objects_take(sandbox, &sandbox->pod, pod, err) || !objects_accept_pod(sandbox, pod, err))
        return false;
    json_auto_t *changes = json_pack("{s{}}", "metadata");
    put_owners(changes, sandbox);
    return objects_change(sandbox, &sandbox->network_policy, changes, err) != NULL;
}

/* After a refusal the controller waits ever longer, up to many minutes, unless the Sandbox
 * changes. */
static bool prompt(struct pod_sandbox *sandbox, struct error *err)
{
    struct pod_controlled *controlled = &sandbox->controlled;
    if (steady_ms() - controlled->prompted_ms < PROMPT_MS)
        return true;
    controlled->prompted_ms = steady_ms();
    json_auto_t *changes = json_pack("{s{s{}}}", "metadata", "annotations");
    put_time(kube_field(changes, "metadata.annotations"), "sbx/retried-at", unix_ms());
    json_auto_t *changed = NULL;
    put_text(json_object_get(changes, "metadata"), "uid", controlled->object.uid);
    return kube_patch(sandbox->backend->kube, kube_within(REQUEST_MS), &controlled->object.ref,
                      changes, &changed, err);
}

/* A request that names its own start timeout waits all of it. */
static bool await_controller(struct pod_sandbox *sandbox, const struct error *why)
{
    const struct job *job = sandbox->job;
    const bool is_patient = job && job->request.limits.of[LIMIT_START_TIMEOUT] &&
                            !job->contract->is_default[LIMIT_START_TIMEOUT];
    const int64_t waited_ms = steady_ms() - sandbox->controlled.created_ms;
    if (waited_ms >= USUAL_ANSWER_MS) {
        if (sandbox->obstacle.reason != why->reason)
            launch_tell(sandbox, pool_printf(sandbox->base.pool, "waiting: %s", why->message));
        sandbox->obstacle = *why;
    }
    sandbox->retry_ms = steady_ms() + MIN(MAX(waited_ms / 4, 10), 250);
    return is_patient || waited_ms < CONTROLLER_WAIT_MS;
}

bool controlled_advance(struct pod_sandbox *sandbox, struct error *err)
{
    struct pod_object *object = &sandbox->controlled.object;
    json_t *pod = NULL;
    if ((!object->uid && !create(sandbox, err)) ||
        (!sandbox->network_policy.uid && !create_network_policy(sandbox, err)) ||
        !find_pod(sandbox, kube_within(REQUEST_MS), &pod, err))
        return false;
    if (pod)
        return take_pod(sandbox, pod, err);

    json_auto_t *found = NULL;
    if (!kube_get(sandbox->backend->kube, kube_within(REQUEST_MS), &object->ref, &found, err))
        return false;
    agent_sandbox_explain(is_same_text(kube_metadata(found, "uid"), object->uid) ? found : NULL,
                          err);
    if (err->reason == REASON_CLUSTER_UNREACHABLE)
        return await_controller(sandbox, err);
    struct error failure;
    if (err->reason == REASON_QUOTA && !prompt(sandbox, &failure))
        *err = failure;
    return false;
}

json_t *controlled_own_pod(const struct pod_sandbox *sandbox, struct error *err)
{
    json_auto_t *pod = NULL;
    if (!find_pod(sandbox, kube_within(REQUEST_MS), &pod, err))
        return NULL;
    if (is_same_text(kube_metadata(pod, "uid"), sandbox->pod.uid))
        return doc_keep(sandbox->base.pool, json_incref(pod));
    error_set(err, REASON_DELETED, "the pod was deleted, and not by this runner");
    return NULL;
}

/* The controller copies the template's marks to the pod, and would undo any others. */
bool controlled_reassign(struct pod_sandbox *idle, const json_t *pod_changes, struct error *err)
{
    const int64_t seconds =
        json_integer_value(kube_field(pod_changes, "spec.activeDeadlineSeconds"));
    const json_t *changes = agent_sandbox_around(idle->base.pool, pod_changes,
                                                 idle->controlled.created_unix_ms + seconds * 1000);
    return objects_change(idle, &idle->controlled.object, changes, err) != NULL;
}

bool controlled_find_last_pod(struct pod_sandbox *sandbox, struct kube_wait wait, struct error *err)
{
    json_t *pod = NULL;
    if (!sandbox->controlled.object.uid)
        return true;
    if (!find_pod(sandbox, wait, &pod, err))
        return fail_in(err, "Pod %s/%s may be left", sandbox->spec.namespace, sandbox->spec.name);
    if (pod) {
        sandbox->pod.uid = kube_metadata(doc_keep(sandbox->base.pool, pod), "uid");
        sandbox->pod.may_exist = true;
    }
    return true;
}
