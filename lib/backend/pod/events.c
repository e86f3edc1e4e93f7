/* What the cluster said about a critical run's pod. It forgets within the hour. */
#include "backend/pod/sandbox.h"
#include "run/job/audit_critical.h"

enum { EVENTS_MAX = 64, EVENTS_WAIT_MS = 3000 };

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

void events_record(const struct pod_sandbox *sandbox)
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
