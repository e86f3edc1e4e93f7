/* A run's objects in the cluster, from their names to the proof that they are gone. */
#include <string.h>

#include "backend/pod/sandbox.h"

static bool plan(struct pod_sandbox *sandbox, struct pod_object *object, enum kube_kind kind,
                 struct error *err)
{
    struct pool *pool = sandbox->base.pool;
    AUTO_BUF struct buf path = {0};
    object->ref = (struct kube_ref){kind, sandbox->spec.namespace, sandbox->spec.name};
    if (!kube_add_path(&path, &object->ref, err))
        return false;
    object->url = pool_printf(pool, "%s%s", kube_server(sandbox->backend->kube), buf_text(&path));
    POOL_PUSH(pool, &sandbox->base.resources,
              (struct pair){kube_resources[kind].kind, object->url});
    return true;
}

bool objects_plan(struct pod_sandbox *sandbox, struct error *err)
{
    if (!sandbox->backend->kube) {
        *err = sandbox->backend->kube_err;
        return false;
    }
    return plan(sandbox, &sandbox->pod, KUBE_POD, err) &&
           plan(sandbox, &sandbox->network_policy, KUBE_NETWORK_POLICY, err);
}

/* It is shared, and outlives the run. It could have been replaced, so each run compares it. */
bool objects_provide_agent(struct pod_sandbox *sandbox, struct error *err)
{
    struct kube *kube = sandbox->backend->kube;
    const struct kube_wait wait = kube_within(REQUEST_MS);
    json_auto_t *found = NULL;
    struct kube_ref ref;
    if (!kube_ref_of(sandbox->spec.agent, &ref, err) || !kube_get(kube, wait, &ref, &found, err))
        return false;
    struct kube_creation creation;
    if (!found && kube_create(kube, wait, sandbox->spec.agent, KUBE_FOR_REAL, &creation, err))
        found = creation.object;
    else if (!found && (!creation.is_name_taken || !kube_get(kube, wait, &ref, &found, err)))
        return false;
    return pod_check_agent(&sandbox->spec, found, err);
}

/* A cancellation does not cut it short, since that would leave it unknown what to delete. */
static json_t *create(struct pod_sandbox *sandbox, struct pod_object *object,
                      const json_t *manifest, struct error *err)
{
    const struct run_record *record = sandbox->base.owner.record;
    struct kube_creation creation;
    if (!kube_create(sandbox->backend->kube, kube_despite_cancel(REQUEST_MS), manifest,
                     KUBE_FOR_REAL, &creation, err)) {
        object->may_exist |= creation.may_exist;
        return NULL;
    }
    json_t *created = doc_keep(sandbox->base.pool, creation.object);
    object->may_exist = true;
    object->uid = kube_metadata(created, "uid");
    const struct pair resource = {kube_resources[object->ref.kind].kind, object->url};
    return !record || run_record_identify(record, resource, object->uid, err) ? created : NULL;
}

bool objects_create_network_policy(struct pod_sandbox *sandbox, struct error *err)
{
    return create(sandbox, &sandbox->network_policy, sandbox->spec.network_policy, err) != NULL;
}

bool objects_create_pod(struct pod_sandbox *sandbox, struct error *err)
{
    json_t *pod = create(sandbox, &sandbox->pod, sandbox->spec.pod, err);
    if (!pod || !pod_check_admitted(&sandbox->spec, pod, err))
        return false;
    sandbox->watch =
        kube_watch_open(sandbox->backend->kube, &sandbox->pod.ref, sandbox->pod.uid, err);
    return sandbox->watch && (wake_on_change(sandbox->base.events, kube_watch_fd(sandbox->watch)) ||
                              fail_errno(err, REASON_ISOLATION, "cannot wait for the pod"));
}

/* Admission comes before storage, so the name being taken hides nothing. */
bool objects_have_room_for_another(const struct pod_sandbox *sandbox)
{
    struct kube_creation creation;
    struct error err;
    if (!kube_create(sandbox->backend->kube, kube_within(REQUEST_MS), sandbox->spec.pod,
                     KUBE_DRY_RUN, &creation, &err))
        return err.reason != REASON_QUOTA;
    json_decref(creation.object);
    return true;
}

void objects_follow_pod(struct pod_sandbox *sandbox)
{
    await_change(sandbox->base.events, 0);
    if (sandbox->watch)
        kube_watch_update(sandbox->watch, &sandbox->seen);
}

void objects_read_warning(struct pod_sandbox *sandbox)
{
    enum { ASIDE_MS = 2000 };
    AUTO_BUF struct buf fields = {0};
    buf_printf(&fields, "type=Warning,involvedObject.name=%s", sandbox->spec.name);
    const struct kube_selector warnings = {KUBE_EVENT, sandbox->spec.namespace,
                                           .fields = buf_text(&fields)};
    struct error ignored;
    json_auto_t *list =
        kube_list(sandbox->backend->kube, kube_within(ASIDE_MS), &warnings, &ignored);
    const json_t *events = json_object_get(list, "items");
    const char *message = doc_text(json_array_get(events, json_array_size(events) - 1), "message");
    if (message)
        sandbox->warning = pool_printf(sandbox->base.pool, "%.400s", message);
}

/* Without an answer to its creation, an object that is not there may still be on its way. */
static bool find_uid(struct pod_sandbox *sandbox, struct pod_object *object, struct kube_wait wait,
                     struct error *err)
{
    json_t *found = NULL;
    if (!kube_get(sandbox->backend->kube, wait, &object->ref, &found, err))
        return false;
    object->uid = found ? kube_metadata(doc_keep(sandbox->base.pool, found), "uid") : NULL;
    return object->uid || fail(err, REASON_CLUSTER_UNREACHABLE, "its creation got no answer");
}

static bool delete_object(struct pod_sandbox *sandbox, struct pod_object *object, int grace_seconds,
                          struct error *err)
{
    enum { DELETION_MS = 5000 };
    struct kube *kube = sandbox->backend->kube;
    if (!object->may_exist)
        return true;
    const struct kube_wait wait = kube_despite_cancel(DELETION_MS);
    bool ok = object->uid || find_uid(sandbox, object, wait, err);
    const struct kube_deletion deletion = {object->ref, object->uid, grace_seconds};
    bool is_gone = false;
    ok = ok && kube_delete(kube, wait, &deletion, &is_gone, err) &&
         (is_gone ||
          kube_confirm_gone(kube, kube_despite_cancel(grace_seconds ? REQUEST_MS : DELETION_MS),
                            &deletion, err));
    return ok || fail_in(err, "%s %s/%s may be left", kube_resources[object->ref.kind].kind,
                         object->ref.namespace, object->ref.name);
}

/* Deletion with no grace proves nothing about processes, so it is only for a pod whose program is
 * known not to run. Otherwise the object stays until the kubelet has seen them end. The
 * NetworkPolicy goes last, and stays for as long as the pod might. */
static bool delete_both(struct pod_sandbox *sandbox, struct error *err)
{
    const struct agent_connection *connection = &sandbox->connection;
    const bool is_idle = !connection->may_have_run || connection->stream_end == STREAM_ENDED;
    return delete_object(sandbox, &sandbox->pod, is_idle ? 0 : KUBE_OWN_GRACE, err) &&
           delete_object(sandbox, &sandbox->network_policy, 0, err);
}

bool objects_release(struct pod_sandbox *sandbox, struct error *err)
{
    kube_exec_close(&sandbox->exec);
    kube_watch_close(&sandbox->watch);
    const bool is_complete = delete_both(sandbox, err);
    launch_withdraw(sandbox);
    json_decref(sandbox->seen.object);
    connection_free(&sandbox->connection);
    return is_complete;
}
