/* Holds what the server returned against what was sent. Every difference is refused, unless a row
 * below says why it is harmless, so a field that Kubernetes gains later is refused too. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "backend/kube/resource.h"
#include "backend/pod/spec.h"

enum leeway {
    SAME,     /* as it was sent */
    FREE,     /* anything */
    ADDED,    /* may be added, with `value` if the row has one; what was sent must stay */
    NOT_ROOT, /* may be added, as any id but 0 */
    AT_MOST,  /* an amount that may be spelled otherwise, or lowered */
};

struct allowance {
    const char *path; /* a pattern; the first row that fits decides */
    enum leeway leeway;
    const char *value; /* as JSON */
};

#define CONTAINER "spec.containers?0?."

static const struct allowance pod_allowances[] = {
    {"status", FREE},
    /* These annotations lift a profile, or add an interface that no NetworkPolicy covers. */
    {"metadata.annotations.container.apparmor.*", ADDED, "\"runtime/default\""},
    {"metadata.annotations.*seccomp.security.*", ADDED, "\"runtime/default\""},
    {"metadata.annotations.k8s.v1.cni.cncf.io/networks", SAME},
    {"metadata.annotations.v1.multus-cni.io/*", SAME},
    {"metadata.*", ADDED},

    /* Where and when it runs, within the selector that was sent. */
    {"spec.nodeSelector.*", ADDED},
    {"spec.nodeName", FREE},
    {"spec.affinity", FREE},
    {"spec.tolerations", FREE},
    {"spec.topologySpreadConstraints", FREE},
    {"spec.schedulerName", FREE},
    {"spec.schedulingGates", FREE},
    {"spec.priority*", FREE},
    {"spec.preemptionPolicy", FREE},
    {"spec.overhead", FREE},
    {"spec.runtimeClassName", ADDED},
    {CONTAINER "resources.requests", FREE},

    /* How the image arrives. */
    {"spec.imagePullSecrets", FREE},
    {CONTAINER "imagePullPolicy", FREE},

    /* Tighter than was asked for. OpenShift adds the first two. */
    {"spec.securityContext.fsGroup", NOT_ROOT},
    {"spec.*securityContext.seLinuxOptions.level", ADDED},
    {"spec.*securityContext.appArmorProfile.type", ADDED, "\"RuntimeDefault\""},
    {"spec.securityContext.supplementalGroupsPolicy", ADDED},
    {"spec.hostUsers", ADDED},
    {"spec.activeDeadlineSeconds", AT_MOST},
    {CONTAINER "resources.limits.*", AT_MOST},
    {"spec.volumes*.emptyDir.sizeLimit", AT_MOST},

    /* The container has its own. */
    {"spec.securityContext.runAsUser", NOT_ROOT},
    {"spec.securityContext.runAsGroup", NOT_ROOT},

    /* Defaults, spelled out. */
    {"spec.serviceAccount", ADDED, "\"sbx-workload\""},
    {"spec.shareProcessNamespace", ADDED, "false"},
    {"spec.dnsConfig.options", FREE},
    {"spec.volumes*.downwardAPI.defaultMode", ADDED, "420"},
    {"spec.volumes*.fieldRef.apiVersion", ADDED},
    {CONTAINER "resizePolicy", FREE},
    {CONTAINER "terminationMessagePolicy", FREE},
    {CONTAINER "securityContext.procMount", ADDED, "\"Default\""},
    {CONTAINER "securityContext.runAsNonRoot", ADDED, "true"},
    {CONTAINER "securityContext.seccompProfile.type", ADDED, "\"RuntimeDefault\""},
    {NULL, SAME},
};

static const struct allowance agent_allowances[] = {
    {"metadata.labels", FREE},
    {"metadata.*", ADDED},
    {NULL, SAME},
};

static const struct allowance *allowance_for(const struct allowance *allowances,
                                             const struct node *node)
{
    AUTO_BUF struct buf path = {0};
    node_add_path(&path, node);
    while (allowances->path && fnmatch(allowances->path, buf_text(&path), 0) != 0)
        allowances++;
    return allowances;
}

static const char *spelled(struct buf *out, const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    buf_add_text(out, text ? text : "nothing");
    return buf_text(out);
}

static bool is_allowed(const struct allowance *allowance, const json_t *sent, const json_t *got)
{
    AUTO_BUF struct buf text = {0};
    switch (allowance->leeway) {
    case FREE:
        return true;
    case ADDED:
        return !sent && (!allowance->value || strcmp(spelled(&text, got), allowance->value) == 0);
    case NOT_ROOT:
        return !sent && json_integer_value(got) > 0;
    case AT_MOST: /* to Kubernetes, 0 is no limit */
        return kube_thousandths(got) > 0 && kube_thousandths(got) <= kube_thousandths(sent);
    default:
        return false;
    }
}

static bool refuse(const json_t *sent, const struct node *got, struct error *err)
{
    AUTO_BUF struct buf before = {0};
    AUTO_BUF struct buf after = {0};
    if (!sent)
        return fail_at(got, err, REASON_ADMISSION, "%.120s was added", spelled(&after, got->value));
    if (!got->value)
        return fail_at(got, err, REASON_ADMISSION, "%.120s was removed", spelled(&before, sent));
    return fail_at(got, err, REASON_ADMISSION, "%.120s became %.120s", spelled(&before, sent),
                   spelled(&after, got->value));
}

static bool compare(const struct allowance *allowances, json_t *sent, const struct node *got,
                    struct error *err);

static bool compare_members(const struct allowance *allowances, json_t *sent,
                            const struct node *got, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (sent, key, value)
        if (!compare(allowances, value, FIELD(got, key), err))
            return false;
    json_object_foreach (got->value, key, value)
        if (!json_object_get(sent, key) && !compare(allowances, NULL, FIELD(got, key), err))
            return false;
    return true;
}

static bool compare_items(const struct allowance *allowances, const json_t *sent,
                          const struct node *got, struct error *err)
{
    /* An added item is named as a whole, wherever it was put in. */
    const bool is_longer = json_array_size(got->value) > json_array_size(sent);
    for (size_t i = 0; i < MAX(json_array_size(sent), json_array_size(got->value)); i++) {
        const struct node item = node_at(got, i);
        json_t *sent_item = json_array_get(sent, i);
        const json_t *name = json_object_get(sent_item, "name");
        if (!sent_item ||
            (is_longer && name && !json_equal(name, json_object_get(item.value, "name"))))
            return refuse(NULL, &item, err);
        if (!compare(allowances, sent_item, &item, err))
            return false;
    }
    return true;
}

static bool compare(const struct allowance *allowances, json_t *sent, const struct node *got,
                    struct error *err)
{
    /* An added map is judged by its members, unless it is free as a whole. */
    const struct allowance *allowance = allowance_for(allowances, got);
    if (allowance->leeway != FREE && json_is_object(got->value) && (!sent || json_is_object(sent)))
        return compare_members(allowances, sent, got, err);
    if (json_equal(sent, got->value) || is_allowed(allowance, sent, got->value))
        return true;
    if (json_is_array(got->value) && (!sent || json_is_array(sent)))
        return compare_items(allowances, sent, got, err);
    return refuse(sent, got, err);
}

/* An item of a list comes without its kind. */
static bool compare_object(const struct allowance *allowances, json_t *sent, json_t *got,
                           struct error *err)
{
    json_auto_t *typed = json_is_object(got) ? json_copy(got) : json_object();
    put_text(typed, "apiVersion", doc_text(sent, "apiVersion"));
    put_text(typed, "kind", doc_text(sent, "kind"));
    return compare_members(allowances, sent, &(const struct node){.value = typed}, err);
}

bool pod_check_admitted(const struct pod_spec *spec, json_t *pod, struct error *err)
{
    if (compare_object(pod_allowances, spec->pod, pod, err))
        return true;
    const struct error cause = *err;
    return fail(err, REASON_ADMISSION,
                "the cluster's admission changed the pod: %.600s" FIX_MARK
                "exempt the namespace %s from the webhook or policy that does this",
                cause.message, spec->namespace);
}

bool pod_check_agent(const struct pod_spec *spec, json_t *config_map, struct error *err)
{
    const char *name = kube_metadata(spec->agent, "name");
    if (compare_object(agent_allowances, spec->agent, config_map, err))
        return true;
    const struct error cause = *err;
    return fail(err, REASON_ADMISSION,
                "the ConfigMap %s is not this sbx-agent, in its %.*s" FIX_MARK
                "find out who made it, and delete it from the namespace %s",
                name, (int)strcspn(cause.message, ":"), cause.message, spec->namespace);
}
