#include "backend/pod/marks.h"

/* A mesh's proxy would be a second container, and its tunnel a way around the NetworkPolicy. */
static const struct pair mesh_labels[] = {
    {"sidecar.istio.io/inject", "false"},
    {"istio.io/dataplane-mode", "none"},
    {"kuma.io/sidecar-injection", "disabled"},
};

static const struct pair mesh_annotations[] = {
    {"linkerd.io/inject", "disabled"},
    {"consul.hashicorp.com/connect-inject", "false"},
    {"appmesh.k8s.aws/sidecarInjectorWebhook", "disabled"},
    {"openservicemesh.io/sidecar-injection", "disabled"},
};

/* Code never runs twice, so a pod that is moved is a run that is lost. */
static const struct pair eviction_annotations[] = {
    {"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"},
    {"karpenter.sh/do-not-disrupt", "true"},
};

static void put_each(json_t *object, const struct pair *pairs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_text(object, pairs[i].name, pairs[i].value);
}

json_t *marks_new(const struct kubernetes_policy *policy, enum mark_use use)
{
    json_t *marks = json_object();
    json_t *labels = put_object(marks, "labels");
    put_each(labels, mesh_labels, LEN(mesh_labels));
    put_each(labels, policy->labels.items, policy->labels.count);

    json_t *annotations = put_object(marks, "annotations");
    put_each(annotations, mesh_annotations, LEN(mesh_annotations));
    if (use == MARKS_FOR_RUN)
        put_each(annotations, eviction_annotations, LEN(eviction_annotations));
    put_each(annotations, policy->annotations.items, policy->annotations.count);
    return marks;
}
