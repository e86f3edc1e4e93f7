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

bool check_object_name(const char *name, struct error *err)
{
    return is_dns_name(name, "-.", DNS_NAME_MAX) ||
           fail(
               err, REASON_BAD_INPUT,
               "\"%.80s\" cannot name a Kubernetes object; use lower-case letters, digits, - and .",
               name);
}

/* In the notation of OpenShift's annotation openshift.io/sa.scc.uid-range. */
static bool parse_uids(const char *text, struct uid_range *out)
{
    char *end;
    out->first = strtoll(text, &end, 10);
    out->count = *end == '/' ? strtoll(end + 1, &end, 10) : 0;
    return !*end && out->first > 0 && out->count > 0 && out->count - 1 <= INT32_MAX - out->first;
}

static bool check_tolerations(const struct doc_reader *reader, const struct node *node)
{
    static const char *const operators[] = {"Equal", "Exists"};
    static const char *const effects[] = {"NoSchedule", "PreferNoSchedule", "NoExecute"};
    const char *unkept;
    const struct doc_field fields[] = {
        {"key", .text = &unkept},
        {"operator", .text = &unkept, .choices = NAMES(operators)},
        {"value", .text = &unkept},
        {"effect", .text = &unkept, .choices = NAMES(effects)},
    };
    if (!read_array(node, READ_PAIRS_MAX, reader->err))
        return false;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        const struct node item = node_at(node, i);
        if (!read_required(&item, reader->err) || !read_fields(reader, &item, FIELDS(fields)))
            return false;
    }
    return true;
}

bool read_pod_place(const struct doc_reader *reader, const struct node *object,
                    struct doc_fields others, struct pod_place *out)
{
    const char *uids = NULL;
    const struct doc_field fields[] = {
        {.members = others},
        {"namespace", .text = &out->namespace, .check = namespace_check},
        {"uid_range", .text = &uids},
        {"node_selector", .pairs = &out->node_selector},
        {"tolerations", .read = check_tolerations},
        {"pull_secrets", .list = &out->pull_secrets, .check = check_object_name,
         .blames_entry = true},
        {"max_gpus", .quantity = &out->max_gpus, .range = {UNIT_COUNT, 0, 1024}},
    };
    *out = (struct pod_place){.tolerations = node_get(object, "tolerations").value, .max_gpus = -1};
    if (!read_fields(reader, object, FIELDS(fields)))
        return false;
    if (pairs_get(&out->node_selector, "kubernetes.io/arch"))
        return fail_at(FIELD(object, "node_selector"), reader->err, REASON_BAD_INPUT,
                       "the agent must fit the node, so say this in kubernetes.architectures");
    return !uids || parse_uids(uids, &out->uids) ||
           fail_at(FIELD(object, "uid_range"), reader->err, REASON_BAD_INPUT,
                   "expected FIRST/COUNT, as 1000680000/10000, with every uid from 1 to %d",
                   INT32_MAX);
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

static bool check_registry(const char *text, struct error *err)
{
    const bool is_valid = is_word(text, "-_.:/") && !ends_with(text, "/") && !strstr(text, "//");
    return expect_text(is_valid, "a host or host/path", text, err);
}

/* Kubernetes judges the names and the amounts, when the manifests are applied. */
static bool read_quota(const struct doc_reader *reader, const struct node *node)
{
    const char *amount = NULL;
    if (!read_map(node->parent, READ_PAIRS_MAX, reader->err))
        return false;
    if (json_is_integer(node->value))
        amount =
            pool_printf(reader->pool, "%" JSON_INTEGER_FORMAT, json_integer_value(node->value));
    else if (!read_required(node, reader->err) || !read_text(node, &amount, reader->err))
        return false;
    pairs_set(reader->pool, &reader->policy->kubernetes.quota, node->key, amount);
    return true;
}

static bool check_gpu_resource(const char *text, struct error *err)
{
    return (is_word(text, "-_./") && strchr(text, '/')) ||
           fail(err, REASON_BAD_INPUT, "expected a resource such as amd.com/gpu");
}

/* Sets `name` to what follows the prefix, if there is one. */
static bool has_key_prefix(struct pool *pool, const char *key, const char **name)
{
    const char *slash = strchr(key, '/');
    *name = slash ? slash + 1 : key;
    return !slash ||
           is_dns_name(pool_strndup(pool, key, (size_t)(slash - key)), "-.", DNS_NAME_MAX);
}

static bool is_label_value(const char *text)
{
    const size_t len = strlen(text);
    return len <= DNS_LABEL_MAX && is_word(text, "-_.") && isalnum((unsigned char)text[0]) &&
           isalnum((unsigned char)text[len - 1]);
}

static bool check_key(struct pool *pool, const char *key, struct error *err)
{
    const char *name;
    return expect_text(has_key_prefix(pool, key, &name) && is_label_value(name),
                       "a key such as team or example.com/team", key, err);
}

static bool check_toleration_key(const char *key, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    return check_key(&pool, key, err);
}

/* sbx finds its pods and its canary by the first three. The others weaken a pod. */
static bool is_reserved(const char *key)
{
    static const char *const prefixes[] = {"sbx/",
                                           "app.kubernetes.io/managed-by",
                                           "app.kubernetes.io/name",
                                           "k8s.v1.cni.cncf.io/",
                                           "v1.multus-cni.io/",
                                           "container.apparmor.",
                                           "seccomp.security.",
                                           "container.seccomp."};
    for (size_t i = 0; i < LEN(prefixes); i++)
        if (starts_with(key, prefixes[i]))
            return true;
    return false;
}

static bool check_marks(const struct doc_reader *reader, const struct node *node,
                        const struct pairs *marks, bool are_labels)
{
    for (size_t i = 0; i < marks->count; i++) {
        const struct pair *mark = &marks->items[i];
        struct error why;
        if (!check_key(reader->pool, mark->name, &why))
            return fail_at(node, reader->err, REASON_BAD_INPUT, "%s", why.message);
        if (is_reserved(mark->name))
            return fail_at(FIELD(node, mark->name), reader->err, REASON_BAD_INPUT,
                           "sbx's isolation depends on this key, so a policy cannot set it");
        if (are_labels && *mark->value && !is_label_value(mark->value))
            return fail_at(FIELD(node, mark->name), reader->err, REASON_BAD_INPUT,
                           "a label has up to %d letters, digits, -, _ and ., with a letter or "
                           "digit at each end; use an annotation for other text",
                           DNS_LABEL_MAX);
    }
    return true;
}

static bool check_mirrors(const struct doc_reader *reader, const struct node *node,
                          const struct pairs *mirrors)
{
    struct error why;
    for (size_t i = 0; i < mirrors->count; i++)
        if (!check_registry(mirrors->items[i].name, &why) ||
            !check_registry(mirrors->items[i].value, &why))
            return fail_at(node, reader->err, REASON_BAD_INPUT, "%s", why.message);
    return true;
}

static bool check_priority_class(const char *name, struct error *err)
{
    return check_object_name(name, err) &&
           (!starts_with(name, "system-") ||
            fail(err, REASON_BAD_INPUT, "a system priority would preempt any other pod"));
}

bool read_kubernetes(const struct doc_reader *reader, const struct node *node)
{
    static const char *const pull_policies[] = {"IfNotPresent", "Always", "Never"};
    static const char *const resources[] = {"pod", "sandbox"};
    struct kubernetes_policy *out = &reader->policy->kubernetes;
    struct strings arches = {0};
    const struct doc_field accepted_limits[] = {
        {"cpu_millis", .quantity = &out->accepted_cpu_millis,
         .range = limit_specs[LIMIT_CPU_RATE].range},
        {"memory_bytes", .quantity = &out->accepted_memory_bytes,
         .range = limit_specs[LIMIT_MEMORY].range},
    };
    const char *resource = NULL;
    const struct doc_field fields[] = {
        {"resource", .text = &resource, .choices = NAMES(resources)},
        {"image_pull_policy", .text = &out->image_pull_policy, .choices = NAMES(pull_policies)},
        {"registries", .list = &out->registries, .check = check_registry,
         .if_empty = "name one, or leave this out to approve only the runtimes' images"},
        {"architectures", .list = &arches, .chosen = out->allows_arch, .choices = NAMES(arch_names),
         .if_empty = "give amd64, arm64 or both"},
        {"gpu_resource", .text = &out->gpu_resource, .check = check_gpu_resource},
        {"quota", .read_entry = read_quota},
        {"cpu_request_percent", .quantity = &out->cpu_request_percent,
         .range = {UNIT_COUNT, 1, 100}},
        {"accept_unverified_network", .flag = &out->accepts_unverified_network},
        {"labels", .pairs = &out->labels},
        {"annotations", .pairs = &out->annotations},
        {"priority_class", .text = &out->priority_class, .check = check_priority_class},
        {"autoscaler", .flag = &out->has_autoscaler},
        {"registry_mirrors", .pairs = &out->registry_mirrors},
        {"accept_tolerations", .list = &out->accepted_tolerations, .check = check_toleration_key,
         .blames_entry = true},
        {"accept_limits", .members = FIELDS(accepted_limits)},
    };
    *out = (struct kubernetes_policy){.image_pull_policy = pull_policies[0],
                                      .default_arch = OWN_ARCH,
                                      .gpu_resource = "nvidia.com/gpu",
                                      .cpu_request_percent = 10};
    if (!read_pod_place(reader, node, FIELDS(fields), &out->place) ||
        !check_marks(reader, FIELD(node, "labels"), &out->labels, true) ||
        !check_marks(reader, FIELD(node, "annotations"), &out->annotations, false) ||
        !check_mirrors(reader, FIELD(node, "registry_mirrors"), &out->registry_mirrors))
        return false;
    out->has_sandboxes = is_same_text(resource, "sandbox");
    if (arches.count > 0)
        return choice_parse(arches.items[0], NAMES(arch_names), &out->default_arch, reader->err);
    for (enum arch arch = ARCH_AMD64; arch < ARCH_END; arch++)
        out->allows_arch[arch] = true;
    return true;
}

/* As a container runtime reads it: python:3 is docker.io/library/python:3. */
static const char *full_name(struct pool *pool, const char *image)
{
    const char *slash = strchr(image, '/');
    if (!slash)
        return pool_printf(pool, "docker.io/library/%s", image);
    bool has_host = image + strcspn(image, ".:") < slash || starts_with(image, "localhost/");
    return has_host ? image : pool_printf(pool, "docker.io/%s", image);
}

bool image_is_approved(struct pool *pool, const struct kubernetes_policy *policy, const char *image)
{
    const struct strings *registries = &policy->registries;
    const char *name = full_name(pool, image);
    for (size_t i = 0; i < registries->count; i++)
        if (starts_with(name, pool_printf(pool, "%s/", registries->items[i])))
            return true;
    return registries->count == 0;
}

struct strings image_mirror_names(struct pool *pool, const struct kubernetes_policy *policy,
                                  const char *image)
{
    const char *name = full_name(pool, image);
    struct strings names = {0};
    for (size_t i = 0; i < policy->registry_mirrors.count; i++) {
        const struct pair *mirror = &policy->registry_mirrors.items[i];
        if (starts_with(name, pool_printf(pool, "%s/", mirror->name)))
            strings_add(pool, &names,
                        pool_printf(pool, "%s%s", mirror->value, name + strlen(mirror->name)));
    }
    return names;
}
