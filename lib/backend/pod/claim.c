/* How an idle pod becomes a run's own, with nothing left to tell it from one made for that run. */
#include <string.h>

#include "backend/pod/status.h"
#include "backend/pod/warm_pod.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"

/* Short, since the run's clock is going and it may yet have to start a pod of its own. */
enum { PATCH_MS = 5000, ANSWER_MS = 2000 };

/* On the run's record before the marks lead there, and on the spare's until they do. */
static bool enter_in_record(const struct object *object, const struct job *job, struct error *err)
{
    const struct pair resource = {kube_resources[object->ref.kind].kind, object->url};
    return run_record_identify(job->record, resource, object->uid, err);
}

/* Returns the object as it now is, kept in the pool; NULL on failure. */
static json_t *change(const struct sandbox *idle, const struct object *object, json_t *changes,
                      struct error *err)
{
    json_auto_t *patch = json_deep_copy(changes);
    json_t *changed = NULL;
    put_text(json_object_get(patch, "metadata"), "uid", object->uid);
    if (!kube_patch(idle->site->kube, kube_within(PATCH_MS), &object->ref, patch, &changed, err))
        return NULL;
    if (!changed)
        error_set(err, REASON_DELETED, "its %s was deleted", kube_resources[object->ref.kind].kind);
    return changed ? doc_keep(idle->job->pool, changed) : NULL;
}

/* The answers also show whatever was done to either while it waited. */
static bool mark(struct sandbox *idle, const struct pod_spec *wanted, struct error *err)
{
    const int64_t age_seconds = (steady_ms() - idle->began_ms + 999) / 1000;
    const struct pod_changes changes =
        pod_spec_reassign(idle->job->pool, &idle->spec, wanted, age_seconds);
    json_t *pod = change(idle, &idle->pod, changes.pod, err);
    if (!pod || status_is_fatal(pod, false, err) || !pod_check_admitted(&idle->spec, pod, err))
        return false;
    const json_t *policy = change(idle, &idle->network_policy, changes.network_policy, err);
    return policy && (json_equal(json_object_get(policy, "spec"),
                                 json_object_get(idle->spec.network_policy, "spec")) ||
                      fail(err, REASON_ADMISSION, "its NetworkPolicy was changed"));
}

/* A node can have died since the last heartbeat, and a program is never sent twice. */
static bool await_answer(struct sandbox *idle, struct error *err)
{
    struct agent_connection *connection = &idle->connection;
    const int64_t deadline_ms = steady_ms() + ANSWER_MS;
    int64_t next_ms = connection_advance(connection);
    while (connection->stage == STAGE_GREETED && connection->awaits_padding &&
           steady_ms() < deadline_ms && !cancel_cause()) {
        await_change(idle->epoll, MIN(next_ms, deadline_ms));
        next_ms = connection_advance(connection);
    }
    return (connection->stage == STAGE_GREETED && !connection->awaits_padding) ||
           fail(err, REASON_CLUSTER_UNREACHABLE, "its agent did not answer");
}

/* The image's tag may have moved while the pod waited, and then a new pod would serve. */
static bool may_resume(const struct sandbox *idle, const struct job *job, struct error *err)
{
    const char *required = job->provisions.required_runtime;
    const char *runtime = outcome_runtime(idle);
    return !required || !runtime || strcmp(required, runtime) == 0 ||
           fail(err, REASON_SESSION, "its image is not the session's");
}

static void take_over(struct sandbox *sandbox, struct sandbox *idle)
{
    sandbox->spec = idle->spec;
    sandbox->network_policy = idle->network_policy;
    sandbox->pod = idle->pod;
    sandbox->scheduled_ms = idle->scheduled_ms;
    sandbox->watch = idle->watch;
    sandbox->seen = idle->seen;
    sandbox->watch_trouble = idle->watch_trouble;
    sandbox->exec = idle->exec;
    connection_take_over(&sandbox->connection, &idle->connection);
}

bool spare_claim(struct spare *spare, struct sandbox *sandbox, struct error *err)
{
    const struct job *job = sandbox->job;
    struct sandbox *idle = spare->sandbox;
    idle->epoll = sandbox->epoll;
    if (!wake_on_change(idle->epoll, kube_exec_fd(idle->exec)) ||
        !wake_on_change(idle->epoll, kube_watch_fd(idle->watch)))
        return fail_errno(err, REASON_ISOLATION, "cannot wait for the pod");
    connection_padding(&idle->connection,
                       layout_padding(idle->spec.room.sizes, sandbox->spec.room.sizes));

    json_auto_t *record = spare_record(spare, job, "claimed");
    put_text(record, "idle_id", spare->result.identity.execution_id);
    if (!may_resume(idle, job, err) || !enter_in_record(&idle->pod, job, err) ||
        !enter_in_record(&idle->network_policy, job, err) || !mark(idle, &sandbox->spec, err) ||
        !await_answer(idle, err) || !job_audit(job, &record, 1, err))
        return false;
    take_over(sandbox, idle);
    spare_dissolve(spare, job->pool);
    return true;
}
