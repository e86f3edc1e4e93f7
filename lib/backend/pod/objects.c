/* A run's objects in the cluster, from their names to the proof that they are gone. */

#include "backend/pod/quota.h"
#include "backend/pod/sandbox.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "run/job/audit_critical.h"

enum { EVENTS_MAX = 64, EVENTS_WAIT_MS = 3000, WARNING_WAIT_MS = 2000, DELETION_MS = 5000 };
/* Short, since a run that claims a pod has its clock going, and may yet have to start its own. */
enum { PATCH_MS = 5000 };

static bool plan(struct pod_sandbox *sandbox, struct pod_object *object, enum kube_kind kind,
                 struct error *err)
{
    struct pool *pool = sandbox->base.pool;
    AUTO_BUF struct buf path = {0};
    object->ref = (struct kube_ref){kind, sandbox->spec.namespace, sandbox->spec.name};
    if (!kube_add_path(&path, &object->ref, err))
        return false;
    const char *url =
        pool_printf(pool, "%s%s", kube_server(sandbox->backend->kube), buf_text(&path));
    object->resource = (struct pair){kube_resources[kind].kind, url};
    POOL_PUSH(pool, &sandbox->base.resources, object->resource);
    return true;
}

bool objects_plan(struct pod_sandbox *sandbox, struct error *err)
{
    if (!sandbox->backend->kube) {
        *err = sandbox->backend->kube_err;
        return false;
    }
    return plan(sandbox, &sandbox->pod, KUBE_POD, err) &&
           plan(sandbox, &sandbox->network_policy, KUBE_NETWORK_POLICY, err) &&
           (!sandbox->spec.is_controlled ||
            plan(sandbox, &sandbox->controlled.object, KUBE_SANDBOX, err));
}

/* It is shared, and outlives the run. It could have been replaced, so each run compares it. */
bool objects_provide_agent(struct pod_sandbox *sandbox, struct error *err)
{
    struct kube *kube = sandbox->backend->kube;
    const struct kube_wait wait = kube_within(REQUEST_MS);
    json_auto_t *found = NULL;
    struct kube_ref ref;
    if (!kube_ref_of(pod_spec_whole_agent(&sandbox->spec), &ref, err) ||
        !kube_get(kube, wait, &ref, &found, err))
        return false;
    struct kube_creation creation;
    if (!found && kube_create(kube, wait, sandbox->spec.agent, KUBE_FOR_REAL, &creation, err))
        found = creation.object;
    else if (!found && (!creation.is_name_taken || !kube_get(kube, wait, &ref, &found, err)))
        return false;
    return pod_check_agent(&sandbox->spec, found, err);
}

bool objects_take(struct pod_sandbox *sandbox, struct pod_object *object, json_t *created,
                  struct error *err)
{
    const struct run_record *record = sandbox->base.owner.record;
    object->may_exist = true;
    object->uid = kube_metadata(doc_keep(sandbox->base.pool, created), "uid");
    return !record || run_record_identify(record, object->resource, object->uid, err);
}

/* A cancellation does not cut it short, since that would leave it unknown what to delete. */
json_t *objects_create(struct pod_sandbox *sandbox, struct pod_object *object,
                       const json_t *manifest, struct error *err)
{
    struct kube_creation creation;
    if (!kube_create(sandbox->backend->kube, kube_despite_cancel(REQUEST_MS), manifest,
                     KUBE_FOR_REAL, &creation, err)) {
        object->may_exist |= creation.may_exist;
        return NULL;
    }
    return objects_take(sandbox, object, creation.object, err) ? creation.object : NULL;
}

json_t *objects_change(const struct pod_sandbox *sandbox, const struct pod_object *object,
                       const json_t *changes, struct error *err)
{
    json_auto_t *patch = json_deep_copy(changes);
    json_t *changed = NULL;
    put_text(json_object_get(patch, "metadata"), "uid", object->uid);
    if (!kube_patch(sandbox->backend->kube, kube_within(PATCH_MS), &object->ref, patch, &changed,
                    err))
        return NULL;
    if (!changed)
        error_set(err, REASON_DELETED, "its %s was deleted", object->resource.name);
    return changed ? doc_keep(sandbox->base.pool, changed) : NULL;
}

bool objects_accept_pod(struct pod_sandbox *sandbox, json_t *pod, struct error *err)
{
    return pod_check_admitted(sandbox->base.pool, &sandbox->spec, pod, &sandbox->admission, err) &&
           objects_watch_pod(sandbox, err);
}

bool objects_create_pod(struct pod_sandbox *sandbox, struct error *err)
{
    if (sandbox->spec.is_controlled)
        return controlled_advance(sandbox, err);
    json_t *pod = objects_create(sandbox, &sandbox->pod, sandbox->spec.pod, err);
    return pod && objects_accept_pod(sandbox, pod, err);
}

bool objects_watch_pod(struct pod_sandbox *sandbox, struct error *err)
{
    if (sandbox->watch)
        return true;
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
    if (sandbox->spec.is_controlled) {
        const struct kube_selector all = {KUBE_RESOURCE_QUOTA, sandbox->spec.namespace};
        json_auto_t *list = kube_list(sandbox->backend->kube, kube_within(REQUEST_MS), &all, &err);
        return quotas_admit_another(json_object_get(list, "items"), sandbox->spec.pod);
    }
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

void objects_read_events(struct pod_sandbox *sandbox)
{
    AUTO_BUF struct buf fields = {0};
    buf_printf(&fields, "involvedObject.name=%s", sandbox->spec.name);
    const struct kube_selector own = {KUBE_EVENT, sandbox->spec.namespace,
                                      .fields = buf_text(&fields)};
    struct error err;
    json_auto_t *list = kube_list(sandbox->backend->kube, kube_within(WARNING_WAIT_MS), &own, &err);
    sandbox->asked_ms = steady_ms();
    sandbox->are_events_late = !list && err.reason == REASON_CLUSTER_UNREACHABLE;
    if (!list)
        return;
    json_decref(sandbox->events);
    sandbox->events = json_incref(json_object_get(list, "items"));
    const char *message = NULL;
    for (size_t i = 0; i < json_array_size(sandbox->events); i++)
        if (is_same_text(doc_text(json_array_get(sandbox->events, i), "type"), "Warning"))
            message = doc_text(json_array_get(sandbox->events, i), "message");
    if (message)
        sandbox->warning = pool_printf(sandbox->base.pool, "%.400s", message);
}

static void record_event(const struct job *job, const char *type, const char *reason,
                         const char *message, const char *time)
{
    json_t *detail = json_object();
    put_text(detail, "type", type ? pool_printf(job->pool, "%.40s", type) : NULL);
    put_text(detail, "reason", reason ? pool_printf(job->pool, "%.128s", reason) : NULL);
    put_text(detail, "message", message ? pool_printf(job->pool, "%.1024s", message) : NULL);
    put_text(detail, "time", time ? pool_printf(job->pool, "%.40s", time) : NULL);
    audit_critical_event(job, "cluster", detail);
}

void objects_record_events(const struct pod_sandbox *sandbox)
{
    const struct job *job = sandbox->job;
    if (!job || !run_is_critical(job) || !sandbox->pod.uid)
        return;
    const struct kube_selector selector = {
        KUBE_EVENT, sandbox->spec.namespace,
        .fields = pool_printf(job->pool, "involvedObject.uid=%s", sandbox->pod.uid)};
    struct error err;
    json_auto_t *list =
        kube_list(sandbox->backend->kube, kube_despite_cancel(EVENTS_WAIT_MS), &selector, &err);
    const json_t *events = json_object_get(list, "items");
    for (size_t i = 0; i < MIN(json_array_size(events), EVENTS_MAX); i++) {
        const json_t *event = json_array_get(events, i);
        record_event(job, doc_text(event, "type"), doc_text(event, "reason"),
                     doc_text(event, "message"), kube_metadata(event, "creationTimestamp"));
    }
    if (!list || json_array_size(events) > EVENTS_MAX)
        record_event(job, "Warning", "EventsMissing",
                     list ? "the pod had more events than are kept" : err.message, NULL);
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
    return ok || fail_in(err, "%s %s/%s may be left", object->resource.name, object->ref.namespace,
                         object->ref.name);
}

/* Deletion with no grace proves nothing about processes, so it is only for a pod whose program is
 * known not to run. Otherwise the object stays until the kubelet has seen them end. The
 * NetworkPolicy goes last, and stays for as long as the pod might. A Sandbox goes first, or its
 * controller would replace the pod. */
bool objects_delete(struct pod_sandbox *sandbox, struct error *err)
{
    const struct agent_connection *connection = &sandbox->connection;
    const bool is_idle = !connection->may_have_run || connection->stream_end == STREAM_ENDED;
    return delete_object(sandbox, &sandbox->controlled.object, KUBE_OWN_GRACE, err) &&
           controlled_find_last_pod(sandbox, kube_despite_cancel(DELETION_MS), err) &&
           delete_object(sandbox, &sandbox->pod, is_idle ? 0 : KUBE_OWN_GRACE, err) &&
           delete_object(sandbox, &sandbox->network_policy, 0, err);
}
