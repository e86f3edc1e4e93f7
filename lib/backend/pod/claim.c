/* How an idle pod becomes a run's own, with nothing left to tell it from one made for that run. */
#include <string.h>

#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"

static bool is_as_made(struct pod_sandbox *idle, json_t *pod, struct error *err)
{
    struct pod_admission now;
    if (!pod || status_is_fatal(pod, false, err) ||
        !pod_check_admitted(idle->base.pool, &idle->spec, pod, &now, err))
        return false;
    return (now.extra_memory_bytes == idle->admission.extra_memory_bytes &&
            now.extra_cpu_millis == idle->admission.extra_cpu_millis) ||
           fail(err, REASON_ADMISSION, "it was resized");
}

/* The answers also show whatever was done to either while it waited. */
static bool mark(struct pod_sandbox *idle, const struct sandbox *wanted, struct error *err)
{
    const int64_t age_seconds = (steady_ms() - idle->created_ms + 999) / 1000;
    struct pod_changes changes;
    const bool is_controlled = idle->spec.is_controlled;
    if ((is_controlled && !is_as_made(idle, controlled_own_pod(idle, err), err)) ||
        !pod_spec_reassign(idle->base.pool, &idle->spec, wanted, age_seconds, &changes, err))
        return false;
    if (is_controlled ? !controlled_reassign(idle, changes.pod, err)
                      : !is_as_made(idle, objects_change(idle, &idle->pod, changes.pod, err), err))
        return false;
    const json_t *policy = objects_change(idle, &idle->network_policy, changes.network_policy, err);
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

static bool record(const struct job *job, const struct pod_object *object, struct error *err)
{
    return !object->uid || run_record_identify(job->record, object->resource, object->uid, err);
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
    if (!may_resume(idle, job, err) || !record(job, &idle->pod, err) ||
        !record(job, &idle->network_policy, err) || !record(job, &idle->controlled.object, err) ||
        !mark(idle, wanted, err) || !connection_await_answer(&idle->connection, base->events, err))
        return false;
    base->spec = wanted->spec;
    base->owner = wanted->owner;
    return true;
}
