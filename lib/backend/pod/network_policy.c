#include "backend/pod/network_policy.h"
#include "backend/kube/resource.h"

#include <string.h>

static bool meets(const json_t *labels, const json_t *expression)
{
    const char *key = doc_text(expression, "key");
    const char *test = doc_text(expression, "operator");
    if (!key || !test)
        return true;
    const json_t *value = json_object_get(labels, key);
    const bool is_listed = kube_has_item(json_object_get(expression, "values"), value);
    if (strcmp(test, "In") == 0)
        return is_listed;
    if (strcmp(test, "NotIn") == 0)
        return !is_listed;
    if (strcmp(test, "DoesNotExist") == 0)
        return !value;
    return value || strcmp(test, "Exists") != 0; /* what is not understood may select the pod */
}

static bool selects(const json_t *policy, const json_t *labels)
{
    const char *key;
    json_t *value;
    json_object_foreach (kube_field(policy, "spec.podSelector.matchLabels"), key, value)
        if (!json_equal(value, json_object_get(labels, key)))
            return false;
    const json_t *expressions = kube_field(policy, "spec.podSelector.matchExpressions");
    for (size_t i = 0; i < json_array_size(expressions); i++)
        if (!meets(labels, json_array_get(expressions, i)))
            return false;
    return true;
}

/* Rules for a direction that the policy does not name have no effect. */
static bool allows(const json_t *policy, const char *rules, const char *direction)
{
    json_auto_t *type = json_string(direction);
    return json_array_size(kube_field(policy, rules)) > 0 &&
           kube_has_item(kube_field(policy, "spec.policyTypes"), type);
}

bool network_policy_admits_all(const json_t *policy, const json_t *labels)
{
    json_auto_t *everyone = json_object();
    return selects(policy, labels) && allows(policy, "spec.ingress", "Ingress") &&
           kube_has_item(kube_field(policy, "spec.ingress"), everyone);
}

const json_t *network_policy_opening(const json_t *policies, const json_t *labels)
{
    for (size_t i = 0; i < json_array_size(policies); i++) {
        const json_t *policy = json_array_get(policies, i);
        if (selects(policy, labels) &&
            (allows(policy, "spec.ingress", "Ingress") || allows(policy, "spec.egress", "Egress")))
            return policy;
    }
    return NULL;
}
