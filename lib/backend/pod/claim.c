/* How an idle pod becomes a run's own, with nothing left to tell it from one made for that run. */
#include <string.h>

#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"

/* Short, since the run's clock is going and it may yet have to start a pod of its own. */
enum { PATCH_MS = 5000 };

/* Returns the object as it now is, kept in the pool; NULL on failure. */
static json_t *change(const struct pod_sandbox *idle, const struct pod_object *object,
                      json_t *changes, struct error *err)
{
    json_auto_t *patch = json_deep_copy(changes);
    json_t *changed = NULL;
    put_text(json_object_get(patch, "metadata"), "uid", object->uid);
    if (!kube_patch(idle->backend->kube, kube_within(PATCH_MS), &object->ref, patch, &changed, err))
        return NULL;
    if (!changed)
        error_set(err, REASON_DELETED, "its %s was deleted", object->resource.name);
    return changed ? doc_keep(idle->base.pool, changed) : NULL;
}

/* The answers also show whatever was done to either while it waited. */
static bool mark(struct pod_sandbox *idle, const struct sandbox *wanted, struct error *err)
{
    const int64_t age_seconds = (steady_ms() - idle->created_ms + 999) / 1000;
    struct pod_changes changes;
    if (!pod_spec_reassign(idle->base.pool, &idle->spec, wanted, age_seconds, &changes, err))
        return false;
    json_t *pod = change(idle, &idle->pod, changes.pod, err);
    if (!pod || status_is_fatal(pod, false, err) || !pod_check_admitted(&idle->spec, pod, err))
        return false;
    const json_t *policy = change(idle, &idle->network_policy, changes.network_policy, err);
    return policy && (json_equal(json_object_get(policy, "spec"),
                                 json_object_get(idle->spec.network_policy, "spec")) ||
                      fail(err, REASON_ADMISSION, "its NetworkPolicy was changed"));
}

/* The image's tag may have moved while the pod waited, and then a new pod would serve. */
static bool may_resume(const struct pod_sandbox *idle, const struct job *job, struct error *err)
{
    const char *required = job->required_runtime;
    const char *runtime = outcome_runtime(idle);
    return !required || !runtime || strcmp(required, runtime) == 0 ||
           fail(err, REASON_SESSION, "its image is not the session's");
}

bool pod_assign(struct sandbox *base, const struct sandbox *wanted, const struct job *job,
                struct error *err)
{
    struct pod_sandbox *idle = pod_sandbox_of(base);
    const struct pod_sizes made = pod_sizes(&base->spec);
    const struct pod_sizes needed = pod_sizes(&wanted->spec);
    const int64_t disk_bytes = made.disk_bytes - needed.disk_bytes;
    const struct wire_padding padding = {disk_bytes,
                                         made.memory_bytes - needed.memory_bytes - disk_bytes};
    /* Its answer also shows that the node still lives, since a program is never sent twice. */
    connection_ask(&idle->connection, FRAME_PADDING, NUMBERS(&padding));
    /* They are on the run's record before the marks lead there, and on the pod's own until then. */
    if (!may_resume(idle, job, err) ||
        !run_record_identify(job->record, idle->pod.resource, idle->pod.uid, err) ||
        !run_record_identify(job->record, idle->network_policy.resource, idle->network_policy.uid,
                             err) ||
        !mark(idle, wanted, err) || !connection_await_answer(&idle->connection, base->events, err))
        return false;
    base->spec = wanted->spec;
    base->owner = wanted->owner;
    return true;
}
