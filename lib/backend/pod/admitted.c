/* Holds what the server returned against what was sent. Every difference is refused, unless a row
 * below says why it is harmless, so a field that Kubernetes gains later is refused too. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "backend/kube/resource.h"
#include "backend/kube/rest.h"
#include "backend/pod/spec.h"
#include "core/base/units.h"

enum leeway {
    SAME,     /* as it was sent */
    FREE,     /* anything */
    ADDED,    /* may be added, with `value` if the row has one; what was sent must stay */
    NOT_ROOT, /* may be added, as any id but 0 */
    AT_MOST,  /* an amount that may be spelled otherwise, or lowered */
    AMOUNT,   /* or raised too */
    MIRRORED, /* one of the spec's mirror_images */
};

struct allowance {
    const char *path; /* a pattern; the first row that fits decides */
    enum leeway leeway;
    const char *value; /* as JSON */
    const char *usual; /* a pattern for the JSON that any server adds, which is not recorded */
};

/* The padding takes about a second of CPU time for each GiB. */
#define EXTRA_MEMORY_BYTES_MAX (4 * GIB)
enum { CHANGES_MAX = 32, CHANGE_TEXT_MAX = 200 };

struct comparison {
    struct pool *pool;
    const struct allowance *allowances;
    const struct pod_spec *spec;
    struct admission_changes changes;
};

#define CONTAINER "spec.containers?0?."

static const struct allowance pod_allowances[] = {
    {"status", FREE, .usual = "*"},
    /* These annotations lift a profile, or add an interface that no NetworkPolicy covers. */
    {"metadata.annotations.container.apparmor.*", ADDED, "\"runtime/default\""},
    {"metadata.annotations.*seccomp.security.*", ADDED, "\"runtime/default\""},
    {"metadata.annotations.k8s.v1.cni.cncf.io/networks", SAME},
    {"metadata.annotations.v1.multus-cni.io/*", SAME},
    {"metadata.annotations.networking.gke.io/interfaces", SAME},
    /* A container runtime or its plugin takes these for devices, mounts, limits or a network. */
    {"metadata.annotations.*cri-o.*", SAME},
    {"metadata.annotations.*.crio.io*", SAME},
    {"metadata.annotations.*.nri.io*", SAME},
    {"metadata.annotations.*.noderesource.dev*", SAME},
    {"metadata.annotations.cdi.k8s.io/*", SAME},
    {"metadata.annotations.run.oci.*", SAME},
    {"metadata.annotations.io.katacontainers.*", SAME},
    {"metadata.annotations.dev.gvisor.flag.*", SAME},
    {"metadata.annotations." KUBE_CREATION_ANNOTATION, ADDED, .usual = "*"},
    {"metadata.*.agents.x-k8s.io/*", ADDED, .usual = "*"},
    {"metadata.annotations.*", ADDED},
    {"metadata.labels.*", ADDED},
    {"metadata.*", ADDED, .usual = "*"},

    /* Where and when it runs, within the selector that was sent. */
    {"spec.nodeSelector.*", ADDED},
    {"spec.nodeName", FREE},
    {"spec.affinity", FREE},
    {"spec.tolerations", FREE, .usual = "*\"node.kubernetes.io/*"},
    {"spec.topologySpreadConstraints", FREE},
    {"spec.schedulerName", FREE, .usual = "\"default-scheduler\""},
    {"spec.schedulingGates", FREE},
    {"spec.priorityClassName", FREE},
    {"spec.priority", FREE, .usual = "*"},
    {"spec.preemptionPolicy", FREE, .usual = "*"},
    {"spec.overhead", FREE},
    {"spec.runtimeClassName", ADDED},
    {CONTAINER "resources.requests.*", FREE},

    /* The agent takes up what is added to the first two, and a program has no use for the third. */
    {CONTAINER "resources.limits.memory", AMOUNT},
    {CONTAINER "resources.limits.cpu", AMOUNT},
    {CONTAINER "resources.limits.ephemeral-storage", AMOUNT},

    /* How the image arrives. */
    {"spec.imagePullSecrets", FREE},
    {CONTAINER "imagePullPolicy", FREE},
    {CONTAINER "image", MIRRORED},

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
    {"spec.serviceAccount", ADDED, "\"sbx-workload\"", "*"},
    {"spec.shareProcessNamespace", ADDED, "false"},
    {"spec.dnsConfig.options", FREE},
    {"spec.volumes*.downwardAPI.defaultMode", ADDED, "420", "*"},
    {"spec.volumes*.fieldRef.apiVersion", ADDED, .usual = "*"},
    {CONTAINER "resizePolicy", FREE, .usual = "*"},
    {CONTAINER "terminationMessagePolicy", FREE, .usual = "*"},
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

static bool is_allowed(const struct comparison *comparison, const struct allowance *allowance,
                       const json_t *sent, const json_t *got)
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
    case AMOUNT:
        return kube_thousandths(got) > 0 && kube_thousandths(sent) > 0;
    case MIRRORED:
        return json_is_string(got) &&
               strings_have(&comparison->spec->mirror_images, json_string_value(got));
    default:
        return false;
    }
}

static const char *excerpt(struct pool *pool, const json_t *value)
{
    AUTO_BUF struct buf json = {0};
    const char *text = !value ? "" : json_string_value(value) ?: spelled(&json, value);
    return pool_printf(pool, "%.*s", CHANGE_TEXT_MAX, text);
}

static void record(struct comparison *comparison, const struct allowance *allowance,
                   const struct node *place, const json_t *sent, const json_t *got)
{
    struct pool *pool = comparison->pool;
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf path = {0};
    if ((!sent && allowance->usual && fnmatch(allowance->usual, spelled(&text, got), 0) == 0) ||
        (kube_thousandths(got) >= 0 && kube_thousandths(got) == kube_thousandths(sent)) ||
        comparison->changes.count > CHANGES_MAX)
        return;
    node_add_path(&path, place);
    /* A controller's pod may be seen only after the scheduler has given it a node. */
    if (comparison->spec->is_controlled && strcmp(buf_text(&path), "spec.nodeName") == 0)
        return;
    const struct admission_change change = {
        pool_printf(pool, "%.*s", CHANGE_TEXT_MAX, buf_text(&path)), excerpt(pool, sent),
        excerpt(pool, got)};
    const struct admission_change more = {"...", "", ""};
    POOL_PUSH(pool, &comparison->changes, comparison->changes.count < CHANGES_MAX ? change : more);
}

/* Of a list, each item that came or went. */
static void record_all(struct comparison *comparison, const struct allowance *allowance,
                       const json_t *sent, const struct node *got)
{
    if (!json_is_array(got->value)) {
        record(comparison, allowance, got, sent, got->value);
        return;
    }
    for (size_t i = 0; i < json_array_size(sent); i++)
        if (!kube_has_item(got->value, json_array_get(sent, i)))
            record(comparison, allowance, got, json_array_get(sent, i), NULL);
    for (size_t i = 0; i < json_array_size(got->value); i++)
        if (!kube_has_item(sent, json_array_get(got->value, i)))
            record(comparison, allowance, got, NULL, json_array_get(got->value, i));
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

static bool compare(struct comparison *comparison, json_t *sent, const struct node *got,
                    struct error *err);

static bool compare_members(struct comparison *comparison, json_t *sent, const struct node *got,
                            struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (sent, key, value)
        if (!compare(comparison, value, FIELD(got, key), err))
            return false;
    json_object_foreach (got->value, key, value)
        if (!json_object_get(sent, key) && !compare(comparison, NULL, FIELD(got, key), err))
            return false;
    return true;
}

static bool compare_items(struct comparison *comparison, const json_t *sent, const struct node *got,
                          struct error *err)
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
        if (!compare(comparison, sent_item, &item, err))
            return false;
    }
    return true;
}

static bool compare(struct comparison *comparison, json_t *sent, const struct node *got,
                    struct error *err)
{
    /* An added map is judged by its members, unless it is free as a whole. */
    const struct allowance *allowance = allowance_for(comparison->allowances, got);
    if (allowance->leeway != FREE && json_is_object(got->value) && (!sent || json_is_object(sent)))
        return compare_members(comparison, sent, got, err);
    if (json_equal(sent, got->value))
        return true;
    if (is_allowed(comparison, allowance, sent, got->value)) {
        record_all(comparison, allowance, sent, got);
        return true;
    }
    if (json_is_array(got->value) && (!sent || json_is_array(sent)))
        return compare_items(comparison, sent, got, err);
    return refuse(sent, got, err);
}

/* An item of a list comes without its kind. */
static bool compare_object(struct comparison *comparison, json_t *sent, json_t *got,
                           struct error *err)
{
    json_auto_t *typed = json_is_object(got) ? json_copy(got) : json_object();
    put_text(typed, "apiVersion", doc_text(sent, "apiVersion"));
    put_text(typed, "kind", doc_text(sent, "kind"));
    return compare_members(comparison, sent, &(const struct node){.value = typed}, err);
}

/* In thousandths. */
static int64_t limit_of(const json_t *pod, const char *resource)
{
    return kube_thousandths(
        json_object_get(kube_field(pod, "spec.containers.0.resources.limits"), resource));
}

bool pod_check_admitted(struct pool *pool, const struct pod_spec *spec, json_t *pod,
                        struct pod_admission *out, struct error *err)
{
    struct comparison comparison = {pool, pod_allowances, spec};
    struct error cause;
    if (compare_object(&comparison, spec->pod, pod, &cause)) {
        const int64_t memory_bytes = limit_of(pod, "memory") / 1000;
        const int64_t added_bytes = memory_bytes - limit_of(spec->pod, "memory") / 1000;
        const int64_t added_millis = limit_of(pod, "cpu") - limit_of(spec->pod, "cpu");
        *out = (struct pod_admission){comparison.changes, MAX(added_bytes, 0), MAX(added_millis, 0),
                                      added_bytes < 0 ? memory_bytes : 0};
        if (out->extra_memory_bytes <= EXTRA_MEMORY_BYTES_MAX)
            return true;
        error_set(&cause, REASON_ADMISSION,
                  "resources.limits.memory was raised by %s, and sbx-agent takes up at most %s",
                  size_format_rounded(out->extra_memory_bytes).text,
                  size_format_rounded(EXTRA_MEMORY_BYTES_MAX).text);
    }
    const bool is_image = strstr(cause.message, "].image: ") != NULL;
    return fail(err, REASON_ADMISSION,
                "the cluster's admission changed the pod: %.600s" FIX_MARK
                "%sexempt the namespace %s from the webhook or policy that does this",
                cause.message,
                is_image ? "name the mirror in the policy's kubernetes.registry_mirrors, or " : "",
                spec->namespace);
}

bool pod_check_agent(const struct pod_spec *spec, json_t *config_map, struct error *err)
{
    const char *name = kube_metadata(spec->agent, "name");
    AUTO_POOL struct pool pool = {0};
    if (compare_object(&(struct comparison){&pool, agent_allowances, spec}, spec->agent, config_map,
                       err))
        return true;
    const struct error cause = *err;
    return fail(err, REASON_ADMISSION,
                "the ConfigMap %s is not this sbx-agent, in its %.*s" FIX_MARK
                "find out who made it, and delete it from the namespace %s",
                name, (int)strcspn(cause.message, ":"), cause.message, spec->namespace);
}
