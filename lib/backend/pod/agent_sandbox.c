#include "backend/pod/agent_sandbox.h"

#include <string.h>

#include "core/base/text.h"

json_t *agent_sandbox_around(struct pool *pool, const json_t *pod, int64_t shutdown_unix_ms)
{
    const struct kube_resource *kind = &kube_resources[KUBE_SANDBOX];
    json_auto_t *object = json_pack(
        "{sssssOs{s{s{sO*sO*}sO}ss}}", "apiVersion", kind->api_version, "kind", kind->kind,
        "metadata", kube_field(pod, "metadata"), "spec", "podTemplate", "metadata", "labels",
        kube_field(pod, "metadata.labels"), "annotations", kube_field(pod, "metadata.annotations"),
        "spec", kube_field(pod, "spec"), "shutdownPolicy", "Delete");
    put_time(json_object_get(object, "spec"), "shutdownTime", shutdown_unix_ms);
    return doc_keep(pool, json_deep_copy(object));
}

/* Leaves the error as it is unless the kind is known to be missing. */
static void explain_missing_kind(struct kube *kube, struct kube_wait wait, struct error *err)
{
    struct kube_serving serving;
    struct error unknown;
    if (!kube_ask_serving(kube, wait, KUBE_SANDBOX, &serving, &unknown) || serving.is_served)
        return;
    const char *wanted = kube_resources[KUBE_SANDBOX].api_version;
    if (*serving.preferred)
        error_set(
            err, REASON_ADMISSION,
            "the cluster serves %s, and sbx needs %s" FIX_MARK
            "upgrade Agent Sandbox and its CRDs to a release that has it, such as 1.0, or set "
            "kubernetes.resource to pod",
            serving.preferred, wanted);
    else
        error_set(err, REASON_ADMISSION,
                  "the cluster has no CRD for the Sandbox of %s" FIX_MARK
                  "install Agent Sandbox, or set kubernetes.resource to pod",
                  wanted);
}

bool agent_sandbox_create(struct kube *kube, struct kube_wait wait, const json_t *pod,
                          int64_t seconds, struct kube_creation *out, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct kube_server_info server;
    *out = (struct kube_creation){0};
    if (!kube_ask_server(kube, wait, &server, err))
        return false;
    const json_t *manifest = agent_sandbox_around(&pool, pod, server.unix_time_ms + seconds * 1000);
    if (kube_create(kube, wait, manifest, KUBE_FOR_REAL, out, err))
        return true;
    if (err->reason != REASON_QUOTA)
        explain_missing_kind(kube, wait, err);
    return false;
}

bool agent_sandbox_find_pod(struct kube *kube, struct kube_wait wait, const struct kube_ref *ref,
                            const char *uid, json_t **pod, struct error *err)
{
    json_auto_t *found = NULL;
    *pod = NULL;
    if (!kube_get(kube, wait, &(struct kube_ref){KUBE_POD, ref->namespace, ref->name}, &found, err))
        return false;
    if (is_same_text(kube_controller_uid(found, KUBE_SANDBOX), uid))
        *pod = json_incref(found);
    return true;
}

/* The controller's own reasons differ between its releases, but it quotes the API server. */
static enum reason reason_in(const char *message)
{
    static const struct {
        const char *words;
        enum reason reason;
    } refusals[] = {
        {"exceeded quota: ", REASON_QUOTA},       {" for quota: ", REASON_QUOTA},
        {"on resourcequotas ", REASON_QUOTA},     {"\" cannot ", REASON_FORBIDDEN},
        {" is forbidden: ", REASON_ADMISSION},    {" is invalid: ", REASON_ADMISSION},
        {"denied the request", REASON_ADMISSION},
    };
    for (size_t i = 0; i < LEN(refusals); i++)
        if (strstr(message, refusals[i].words))
            return refusals[i].reason;
    return REASON_CLUSTER_UNREACHABLE;
}

void agent_sandbox_explain(const json_t *object, struct error *why)
{
    const json_t *ready = kube_find(kube_field(object, "status.conditions"), "type", "Ready");
    const char *message = doc_text(ready, "message") ?: "";
    const enum reason reason = reason_in(message);
    if (!object || kube_metadata(object, "deletionTimestamp"))
        error_set(why, REASON_DELETED, "the Sandbox was deleted, and not by this runner");
    else if (!ready)
        error_set(
            why, REASON_CLUSTER_UNREACHABLE,
            "no controller has answered the Sandbox" FIX_MARK
            "see that Agent Sandbox's controller runs and watches the namespace %.63s, or set "
            "kubernetes.resource to pod",
            kube_metadata(object, "namespace") ?: "");
    else
        error_set(why, reason, "the Sandbox's controller has made no pod (%.60s): %.600s%s",
                  doc_text(ready, "reason") ?: "no reason given", message,
                  reason == REASON_FORBIDDEN ? FIX_MARK "give the controller's account its role"
                                             : "");
}
