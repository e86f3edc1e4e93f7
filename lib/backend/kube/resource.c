#include "backend/kube/resource.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

enum { NAME_MAX_LEN = 253 };

const struct kube_resource kube_resources[KUBE_KIND_COUNT] = {
    [KUBE_POD] = {"v1", "Pod", "pods"},
    [KUBE_CONFIG_MAP] = {"v1", "ConfigMap", "configmaps"},
    [KUBE_SERVICE_ACCOUNT] = {"v1", "ServiceAccount", "serviceaccounts"},
    [KUBE_EVENT] = {"v1", "Event", "events"},
    [KUBE_NETWORK_POLICY] = {"networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"},
    [KUBE_RESOURCE_QUOTA] = {"v1", "ResourceQuota", "resourcequotas"},
    [KUBE_SANDBOX] = {"agents.x-k8s.io/v1beta1", "Sandbox", "sandboxes"},
    [KUBE_ACCESS_REVIEW] = {"authorization.k8s.io/v1", "SelfSubjectAccessReview",
                            "selfsubjectaccessreviews"},
};

json_t *kube_field(const json_t *object, const char *path)
{
    const size_t len = strcspn(path, ".");
    json_t *value = isdigit((unsigned char)*path) ? json_array_get(object, strtoul(path, NULL, 10))
                                                  : json_object_getn(object, path, len);
    return path[len] ? kube_field(value, path + len + 1) : value;
}

const char *kube_text(const json_t *object, const char *path)
{
    return json_string_value(kube_field(object, path));
}

const char *kube_metadata(const json_t *object, const char *key)
{
    return doc_text(json_object_get(object, "metadata"), key);
}

const char *kube_controller_uid(const json_t *object, enum kube_kind kind)
{
    const json_t *owners = kube_field(object, "metadata.ownerReferences");
    for (size_t i = 0; i < json_array_size(owners); i++) {
        const json_t *owner = json_array_get(owners, i);
        if (json_is_true(json_object_get(owner, "controller")) &&
            doc_is(owner, kube_resources[kind].kind))
            return doc_text(owner, "uid");
    }
    return NULL;
}

int64_t kube_thousandths(const json_t *amount)
{
    static const struct {
        const char *suffix;
        int64_t factor;
    } units[] = {
        {"m", 1},
        {"", 1000},
        {"k", 1000000},
        {"M", 1000000000},
        {"G", 1000000000000},
        {"T", 1000000000000000},
        {"Ki", 1000 * KIB},
        {"Mi", 1000 * MIB},
        {"Gi", 1000 * GIB},
        {"Ti", 1000 * KIB * GIB},
    };
    const char *text = json_string_value(amount);
    if (!json_is_integer(amount) && !(text && isdigit((unsigned char)*text)))
        return -1;
    char *suffix = NULL;
    int64_t value = text ? strtoll(text, &suffix, 10) : json_integer_value(amount);
    for (size_t i = 0; i < LEN(units); i++)
        if (strcmp(suffix ? suffix : "", units[i].suffix) == 0)
            return __builtin_mul_overflow(value, units[i].factor, &value) ? -1 : value;
    return -1;
}

bool kube_ref_of(const json_t *object, struct kube_ref *out, struct error *err)
{
    for (enum kube_kind kind = 0; kind < KUBE_KIND_COUNT; kind++) {
        if (!doc_is(object, kube_resources[kind].kind))
            continue;
        *out = (struct kube_ref){kind, kube_metadata(object, "namespace"),
                                 kube_metadata(object, "name")};
        return true;
    }
    return fail(err, REASON_BAD_INPUT, "a manifest of a kind that sbx does not know");
}

/* No name, or one with a slash, would turn a call on one object into a call on others. */
static bool add_name(struct buf *path, const char *what, const char *name, struct error *err)
{
    if (!name)
        return fail(err, REASON_BAD_INPUT, "no %s is named", what);
    if (!is_word(name, "-.") || !isalnum((unsigned char)*name) || strlen(name) > NAME_MAX_LEN)
        return fail(err, REASON_BAD_INPUT,
                    "\"%.80s\" cannot name a %s; use letters, digits, - and .", name, what);
    buf_printf(path, "/%s", name);
    return true;
}

bool kube_add_path(struct buf *path, const struct kube_ref *ref, struct error *err)
{
    if (!ref->namespace)
        return fail(err, REASON_BAD_INPUT, "no namespace is named");
    return kube_add_selection(path, &(struct kube_selector){ref->kind, ref->namespace}, err) &&
           add_name(path, kube_resources[ref->kind].kind, ref->name, err);
}

bool kube_add_selection(struct buf *path, const struct kube_selector *selector, struct error *err)
{
    const struct kube_resource *resource = &kube_resources[selector->kind];
    buf_printf(path, "/%s/%s", strchr(resource->api_version, '/') ? "apis" : "api",
               resource->api_version);
    if (selector->namespace) {
        buf_add_text(path, "/namespaces");
        if (!add_name(path, "namespace", selector->namespace, err))
            return false;
    }
    buf_printf(path, "/%s", resource->plural);
    kube_add_parameter(path, "labelSelector", selector->labels);
    kube_add_parameter(path, "fieldSelector", selector->fields);
    return true;
}

void kube_add_parameter(struct buf *path, const char *name, const char *value)
{
    if (!value)
        return;
    buf_printf(path, "%c%s=", strchr(buf_text(path), '?') ? '&' : '?', name);
    percent_encode(value, path);
}

bool kube_has_item(const json_t *list, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return true;
    return false;
}

const json_t *kube_find(const json_t *list, const char *path, const char *wanted)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (is_same_text(kube_text(json_array_get(list, i), path), wanted))
            return json_array_get(list, i);
    return NULL;
}
