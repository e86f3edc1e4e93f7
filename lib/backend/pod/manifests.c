#include "backend/pod/manifests.h"

#include <string.h>

#include "backend/pod/boundary.h"
#include "backend/pod/template.h"
#include "core/base/text.h"
#include "core/json/yaml.h"

static const char setup_template[] =
#include "kubernetes_setup.inc"
    ;

static const char canary_template[] =
#include "kubernetes_canary.inc"
    ;

static const char *const accounts[] = {"sbx-runner", "sbx-reaper"};

struct strings manifests_namespaces(struct pool *pool, const struct policy *policy,
                                    const char *home)
{
    struct strings names = {0};
    strings_add(pool, &names, home);
    for (size_t i = 0; i < policy->tenants.count; i++)
        if (policy->tenants.items[i].place.namespace)
            strings_add_once(pool, &names, policy->tenants.items[i].place.namespace);
    return names;
}

const struct tenant *manifests_owner(const struct policy *policy, const char *namespace)
{
    for (size_t i = 0; i < policy->tenants.count; i++)
        if (is_same_text(policy->tenants.items[i].place.namespace, namespace))
            return &policy->tenants.items[i];
    return NULL;
}

/* As a CEL expression. The policy's reader lets no quote or backslash into these names. */
static const char *cel_list(struct pool *pool, const struct strings *names)
{
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < names->count; i++)
        buf_printf(&list, "%s'%s'", i ? ", " : "", names->items[i]);
    return pool_printf(pool, "[%s]", buf_text(&list));
}

/* The policies under which pods go to one namespace. Its rules must admit the pods of each. */
struct users {
    const struct policy **items;
    size_t count;
};

static struct users users_of(struct pool *pool, const struct policy *policy, const char *home,
                             const char *namespace)
{
    struct users users = {0};
    bool has_top_level = strcmp(namespace, home) == 0;
    for (size_t i = 0; i < policy->tenants.count; i++) {
        const struct tenant *tenant = &policy->tenants.items[i];
        if (strcmp(tenant->place.namespace ?: home, namespace) != 0)
            continue;
        has_top_level |= !tenant->has_layer;
        if (tenant->has_layer)
            POOL_PUSH(pool, &users, policy_for_tenant(policy, tenant->id));
    }
    if (has_top_level)
        POOL_PUSH(pool, &users, policy);
    return users;
}

struct pod_resources manifests_resources(const struct policy *policy, const char *home,
                                         const char *namespace)
{
    AUTO_POOL struct pool pool = {0};
    const struct users users = users_of(&pool, policy, home, namespace);
    struct pod_resources used = {0};
    for (size_t i = 0; i < users.count; i++) {
        used.has_sandboxes |= users.items[i]->kubernetes.has_sandboxes;
        used.has_bare_pods |= !users.items[i]->kubernetes.has_sandboxes;
    }
    return used;
}

const json_t *manifests_runner_rules(struct pool *pool, const struct policy *policy,
                                     const char *home, const char *namespace, struct error *err)
{
    json_t *objects = template_fill(pool, setup_template, NULL, err);
    if (!objects || !agent_sandbox_set_up(pool, objects, namespace,
                                          manifests_resources(policy, home, namespace), err))
        return NULL;
    size_t at = 0; /* the runner's is the first Role */
    while (at < json_array_size(objects) && !doc_is(json_array_get(objects, at), "Role"))
        at++;
    return json_object_get(json_array_get(objects, at), "rules");
}

static void add_images(struct pool *pool, json_t *values, struct users users)
{
    struct strings images = {0};
    struct strings registries = {0};
    for (size_t at = 0; at < users.count; at++) {
        const struct policy *policy = users.items[at];
        for (size_t i = 0; i < policy->runtimes.count; i++) {
            const char *image = policy->runtimes.items[i].image;
            if (image && image_is_approved(pool, &policy->kubernetes, image))
                strings_add_once(pool, &images, image);
        }
        for (size_t i = 0; i < policy->kubernetes.registries.count; i++)
            strings_add_once(pool, &registries, policy->kubernetes.registries.items[i]);
    }
    put_text(values, "images", cel_list(pool, &images));
    put_text(values, "registries", cel_list(pool, &registries));
}

/* Room for the largest pod that any level of risk allows. */
static void add_bounds(json_t *values, struct users users)
{
    int64_t cpu = 0;
    int64_t memory = 0;
    for (size_t at = 0; at < users.count; at++) {
        for (size_t i = RISK_LOW; i < RISK_END; i++) {
            const struct limits *ceilings = &users.items[at]->levels[i].ceilings;
            cpu = MAX(cpu, ceilings->of[LIMIT_CPU_RATE]);
            memory = MAX(memory, ceilings->of[LIMIT_MEMORY]);
        }
    }
    const int64_t memory_mib = (memory + GIB) / MIB; /* with the agent, the files and the inputs */
    put_amount(values, "max_cpu", cpu, "m");
    put_amount(values, "default_cpu", MIN(cpu, 100), "m");
    put_amount(values, "canary_cpu", MIN(cpu, 500), "m");
    put_amount(values, "max_memory", memory_mib, "Mi");

    json_t *quota = put_object(values, "quota");
    put_text(quota, "pods", "100");
    put_amount(quota, "limits.cpu", MAX(cpu, 100000), "m");
    put_amount(quota, "limits.memory", MAX(memory_mib, 64 * GIB / MIB), "Mi");
    put_text(quota, "limits.ephemeral-storage", "4Gi");
    put_text(quota, "services", "0");
}

/* The top level's, and over it what the namespace's tenants set for themselves. */
static bool add_quota(json_t *values, const struct policy *top, struct users users,
                      struct error *err)
{
    json_t *quota = json_object_get(values, "quota");
    const struct pairs *common = &top->kubernetes.quota;
    for (size_t i = 0; i < common->count; i++)
        put_text(quota, common->items[i].name, common->items[i].value);
    json_auto_t *set_by = json_object();
    for (size_t at = 0; at < users.count; at++) {
        const struct pairs *own = &users.items[at]->kubernetes.quota;
        for (size_t i = 0; i < own->count; i++) {
            const struct pair *bound = &own->items[i];
            if (is_same_text(pairs_get(common, bound->name), bound->value))
                continue;
            const char *id = users.items[at]->outcome_for->id;
            const char *other = doc_text(set_by, bound->name);
            if (other && strcmp(doc_text(quota, bound->name), bound->value) != 0)
                return fail(err, REASON_BAD_INPUT,
                            "the tenants \"%s\" and \"%s\" share the namespace %s, but differ in "
                            "kubernetes.quota.%s",
                            other, id, doc_text(values, "namespace"), bound->name);
            put_text(set_by, bound->name, id);
            put_text(quota, bound->name, bound->value);
        }
    }
    return true;
}

static void add_granted_ports(struct pool *pool, json_t *values, const struct policy *policy)
{
    struct strings granted = {0};
    strings_add(pool, &granted, ""); /* which gives an empty list its type */
    for (size_t i = 0; i < policy->capabilities.count; i++) {
        const struct cidr_rules *rules = &policy->capabilities.items[i].cidr;
        for (size_t j = 0; j < rules->cidrs.count; j++)
            for (size_t k = 0; k < rules->ports.count; k++)
                strings_add(pool, &granted,
                            pool_printf(pool, "%s %s %d", rules->cidrs.items[j],
                                        rules->ports.items[k].protocol,
                                        rules->ports.items[k].number));
    }
    put_text(values, "granted_ports", cel_list(pool, &granted));
}

/* It goes where the namespace's pods do, and in the image for Python. */
static void add_canary(struct pool *pool, json_t *values, const struct policy *policy,
                       const char *namespace)
{
    const struct tenant *owner = manifests_owner(policy, namespace);
    policy = owner ? policy_for_tenant(policy, owner->id) : policy;
    struct pod_place place = policy_pod_place(pool, policy, owner);
    const struct runtime *python = policy_runtime(policy, "python");
    pairs_set(pool, &place.node_selector, "kubernetes.io/os", "linux");
    put_pairs(values, "node_selector", &place.node_selector);
    put(values, "tolerations", json_incref(place.tolerations));
    put_names(values, "pull_secrets", &place.pull_secrets);
    put_integer(values, "canary_uid", place.uids.first + place.uids.count - 1);
    put_text(values, "canary_image", python->image);
    put_text(values, "pull_policy", policy->kubernetes.image_pull_policy);
    put_strings(values, "python", &python->image_command);
}

static void add_names(json_t *values, const char *home, const char *namespace)
{
    put_text(values, "home", home);
    put_text(values, "namespace", namespace);
    put(values, "pod_rules", json_sprintf("sbx-pods.%s", namespace));
    put(values, "network_rules", json_sprintf("sbx-network.%s", namespace));

    json_t *objects = put_array(values, "accounts");
    for (size_t i = 0; i < LEN(accounts); i++)
        if (strcmp(namespace, home) == 0)
            json_array_append_new(objects, json_pack("{sssss{ssss}}", "apiVersion", "v1", "kind",
                                                     "ServiceAccount", "metadata", "name",
                                                     accounts[i], "namespace", home));
}

bool manifests_add(struct buf *out, const struct policy *policy, const char *home,
                   struct error *err)
{
    if (!namespace_check(home, err))
        return false;
    AUTO_POOL struct pool pool = {0};
    json_auto_t *values = json_object();
    add_granted_ports(&pool, values, policy);

    const struct strings namespaces = manifests_namespaces(&pool, policy, home);
    for (size_t i = 0; i < namespaces.count; i++) {
        add_names(values, home, namespaces.items[i]);
        const struct users users = users_of(&pool, policy, home, namespaces.items[i]);
        add_images(&pool, values, users);
        add_bounds(values, users);
        add_canary(&pool, values, policy, namespaces.items[i]);
        if (!add_quota(values, policy, users, err))
            return false;
        json_t *objects = template_fill(&pool, setup_template, values, err);
        json_t *canary = template_fill(&pool, canary_template, values, err);
        if (!objects || !canary ||
            !agent_sandbox_set_up(&pool, objects, namespaces.items[i],
                                  manifests_resources(policy, home, namespaces.items[i]), err))
            return false;
        bool has_canary = false;
        for (size_t at = 0; at < users.count; at++)
            has_canary |= needs_canary(users.items[at]);
        if (has_canary)
            json_array_extend(objects, canary);
        yaml_add_documents(out, objects);
    }
    return true;
}
