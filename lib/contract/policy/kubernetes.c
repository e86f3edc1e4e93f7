/* The policy's `kubernetes` section, and the part of it that a tenant can have for itself. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/text.h"

enum { DNS_LABEL_MAX = 63, DNS_NAME_MAX = 253 };

/* Far above the users of a node, and the ranges that it hands to user namespaces. */
static const struct uid_range default_uids = {1000000000, 1000000000};

/* Names become parts of URLs, so nothing else may pass. */
static bool is_dns_name(const char *name, const char *others, size_t max)
{
    const size_t len = strlen(name);
    for (size_t i = 0; i < len; i++)
        if (isupper((unsigned char)name[i]))
            return false;
    return len <= max && is_word(name, others) && isalnum((unsigned char)name[0]) &&
           isalnum((unsigned char)name[len - 1]);
}

bool namespace_check(const char *name, struct error *err)
{
    return is_dns_name(name, "-", DNS_LABEL_MAX) ||
           fail(err, REASON_BAD_INPUT,
                "\"%.80s\" cannot name a namespace; use up to %d lower-case letters, digits and -",
                name, DNS_LABEL_MAX);
}

bool read_object_name(const struct node *node, const char **out, struct error *err)
{
    return read_text(node, out, err) &&
           (!*out || is_dns_name(*out, "-.", DNS_NAME_MAX) ||
            fail_at(node, err, REASON_BAD_INPUT,
                    "\"%.80s\" cannot name a Kubernetes object; use lower-case letters, digits, - "
                    "and .",
                    *out));
}

/* In the notation of OpenShift's annotation openshift.io/sa.scc.uid-range. */
static bool read_uids(const struct node *node, struct uid_range *out, struct error *err)
{
    const char *text = NULL;
    if (!read_text(node, &text, err))
        return false;
    if (!text)
        return true;
    char *end;
    out->first = strtoll(text, &end, 10);
    out->count = *end == '/' ? strtoll(end + 1, &end, 10) : 0;
    return (!*end && out->first > 0 && out->count > 0 &&
            out->count - 1 <= INT32_MAX - out->first) ||
           fail_at(node, err, REASON_BAD_INPUT,
                   "expected FIRST/COUNT, as 1000680000/10000, with every uid from 1 to %d",
                   INT32_MAX);
}

static bool read_toleration(const struct node *node, struct error *err)
{
    static const char *const fields[] = {"key", "operator", "value", "effect"};
    static const char *const operators[] = {"Equal", "Exists"};
    static const char *const effects[] = {"NoSchedule", "PreferNoSchedule", "NoExecute"};
    const char *text;
    unsigned choice;
    return read_required(node, err) && read_object(node, NAMES(fields), err) &&
           read_text(FIELD(node, "key"), &text, err) &&
           read_text(FIELD(node, "value"), &text, err) &&
           read_choice(FIELD(node, "operator"), NAMES(operators), &choice, err) &&
           read_choice(FIELD(node, "effect"), NAMES(effects), &choice, err);
}

static bool read_tolerations(const struct node *node, json_t **out, struct error *err)
{
    if (!read_array(node, READ_PAIRS_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        const struct node item = node_at(node, i);
        if (!read_toleration(&item, err))
            return false;
    }
    *out = node_is_set(node) ? node->value : NULL;
    return true;
}

static bool read_pull_secrets(const struct reader *reader, const struct node *node,
                              struct strings *out)
{
    if (!read_strings(node, reader->pool, out, reader->err))
        return false;
    for (size_t i = 0; i < out->count; i++) {
        const struct node item = node_at(node, i);
        if (!read_object_name(&item, &out->items[i], reader->err))
            return false;
    }
    return true;
}

bool read_pod_place(const struct reader *reader, const struct node *object, struct pod_place *out)
{
    static const struct range gpus = {UNIT_COUNT, 0, 1024};
    struct error *err = reader->err;
    *out = (struct pod_place){.max_gpus = -1};
    if (!read_text(FIELD(object, "namespace"), &out->namespace, err))
        return false;
    if (out->namespace && !namespace_check(out->namespace, err))
        return fail_in_node(FIELD(object, "namespace"), err);
    const struct node selector = node_get(object, "node_selector");
    if (node_is_set(FIELD(&selector, "kubernetes.io/arch")))
        return fail_at(&selector, err, REASON_BAD_INPUT,
                       "the agent must fit the node, so say this in kubernetes.architectures");
    return read_uids(FIELD(object, "uid_range"), &out->uids, err) &&
           read_pairs(&selector, reader->pool, &out->node_selector, err) &&
           read_tolerations(FIELD(object, "tolerations"), &out->tolerations, err) &&
           read_pull_secrets(reader, FIELD(object, "pull_secrets"), &out->pull_secrets) &&
           read_amount(reader, FIELD(object, "max_gpus"), &gpus, &out->max_gpus);
}

struct pod_place policy_pod_place(struct pool *pool, const struct policy *policy,
                                  const struct tenant *tenant)
{
    const struct pod_place *const layers[] = {&policy->kubernetes.place,
                                              tenant ? &tenant->place : NULL};
    struct pod_place place = {.uids = default_uids, .tolerations = doc_keep(pool, json_array())};
    for (size_t i = 0; i < LEN(layers) && layers[i]; i++) {
        const struct pod_place *layer = layers[i];
        if (layer->namespace)
            place.namespace = layer->namespace;
        if (layer->uids.count)
            place.uids = layer->uids;
        if (layer->pull_secrets.count)
            place.pull_secrets = layer->pull_secrets;
        if (layer->max_gpus >= 0)
            place.max_gpus = layer->max_gpus;
        pairs_set_all(pool, &place.node_selector, &layer->node_selector);
        for (size_t j = 0; j < json_array_size(layer->tolerations); j++)
            json_array_append_new(place.tolerations,
                                  json_deep_copy(json_array_get(layer->tolerations, j)));
    }
    return place;
}

static bool read_architectures(const struct reader *reader, const struct node *node,
                               struct kubernetes_policy *out)
{
    struct strings names = {0};
    if (!read_strings(node, reader->pool, &names, reader->err))
        return false;
    if (node_is_set(node) && names.count == 0)
        return fail_at(node, reader->err, REASON_BAD_INPUT, "give amd64, arm64 or both");
    out->default_arch = OWN_ARCH;
    for (enum arch arch = ARCH_AMD64; arch < ARCH_END; arch++)
        out->allows_arch[arch] = names.count == 0;
    for (size_t i = names.count; i-- > 0;) { /* ends on the first, which is the default */
        if (!choice_parse(names.items[i], NAMES(arch_names), &out->default_arch, reader->err))
            return fail_in_node(node, reader->err);
        out->allows_arch[out->default_arch] = true;
    }
    return true;
}

static bool read_registries(const struct reader *reader, const struct node *node,
                            struct strings *out)
{
    if (!read_strings(node, reader->pool, out, reader->err))
        return false;
    if (node_is_set(node) && out->count == 0)
        return fail_at(node, reader->err, REASON_BAD_INPUT,
                       "name one, or leave this out to approve only the runtimes' images");
    for (size_t i = 0; i < out->count; i++)
        if (!is_word(out->items[i], "-_.:/") || ends_with(out->items[i], "/") ||
            strstr(out->items[i], "//"))
            return fail_at(node, reader->err, REASON_BAD_INPUT,
                           "expected a host or host/path, but found \"%.80s\"", out->items[i]);
    return true;
}

/* Kubernetes judges the names and the amounts, when the manifests are applied. */
static bool read_quota(const struct reader *reader, const struct node *node, struct pairs *out)
{
    if (!read_map(node, READ_PAIRS_MAX, reader->err))
        return false;
    const char *key;
    json_t *value;
    json_object_foreach (node->value, key, value) {
        const char *amount = NULL;
        if (json_is_integer(value))
            amount = pool_printf(reader->pool, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else if (!read_required(FIELD(node, key), reader->err) ||
                 !read_text(FIELD(node, key), &amount, reader->err))
            return false;
        pairs_set(reader->pool, out, key, amount);
    }
    return true;
}

static bool read_gpu_resource(const struct node *node, const char **out, struct error *err)
{
    *out = "nvidia.com/gpu";
    return read_text(node, out, err) &&
           ((is_word(*out, "-_./") && strchr(*out, '/')) ||
            fail_at(node, err, REASON_BAD_INPUT, "expected a resource such as amd.com/gpu"));
}

bool read_kubernetes(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {POD_PLACE_FIELDS,      "image_pull_policy",
                                         "registries",          "architectures",
                                         "gpu_resource",        "quota",
                                         "cpu_request_percent", "accept_unverified_network"};
    static const char *const pull_policies[] = {"IfNotPresent", "Always", "Never"};
    static const struct range percent = {UNIT_COUNT, 1, 100};
    struct kubernetes_policy *out = &reader->policy->kubernetes;
    struct error *err = reader->err;
    unsigned pull_policy = 0;
    if (!read_object(node, NAMES(fields), err) ||
        !read_choice(FIELD(node, "image_pull_policy"), NAMES(pull_policies), &pull_policy, err))
        return false;
    out->image_pull_policy = pull_policies[pull_policy];
    out->cpu_request_percent = 10;
    return read_pod_place(reader, node, &out->place) &&
           read_amount(reader, FIELD(node, "cpu_request_percent"), &percent,
                       &out->cpu_request_percent) &&
           read_registries(reader, FIELD(node, "registries"), &out->registries) &&
           read_architectures(reader, FIELD(node, "architectures"), out) &&
           read_gpu_resource(FIELD(node, "gpu_resource"), &out->gpu_resource, err) &&
           read_bool(FIELD(node, "accept_unverified_network"), &out->accepts_unverified_network,
                     err) &&
           read_quota(reader, FIELD(node, "quota"), &out->quota);
}
