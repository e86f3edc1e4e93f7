#include "backend/pod/manifests.h"

#include <string.h>

#include "backend/kube/resource.h"
#include "backend/pod/boundary.h"
#include "backend/pod/marks.h"
#include "backend/pod/places.h"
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

struct pod_resources manifests_resources(const struct policy *policy, const char *home,
                                         const char *namespace)
{
    AUTO_POOL struct pool pool = {0};
    const struct namespace_users users = places_users(&pool, policy, home, namespace);
    struct pod_resources used = {0};
    for (size_t i = 0; i < users.count; i++) {
        used.has_sandboxes |= users.items[i].policy->kubernetes.has_sandboxes;
        used.has_bare_pods |= !users.items[i].policy->kubernetes.has_sandboxes;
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

static void add_images(struct pool *pool, json_t *values, struct namespace_users users)
{
    struct strings images = {0};
    struct strings registries = {0};
    for (size_t at = 0; at < users.count; at++) {
        const struct policy *policy = users.items[at].policy;
        for (size_t i = 0; i < policy->runtimes.count; i++) {
            const char *image = policy->runtimes.items[i].image;
            if (!image || !image_is_approved(pool, &policy->kubernetes, image))
                continue;
            strings_add_once(pool, &images, image);
            const struct strings mirrored = image_mirror_names(pool, &policy->kubernetes, image);
            for (size_t j = 0; j < mirrored.count; j++)
                strings_add_once(pool, &images, mirrored.items[j]);
        }
        for (size_t i = 0; i < policy->kubernetes.registries.count; i++)
            strings_add_once(pool, &registries, policy->kubernetes.registries.items[i]);
    }
    put_text(values, "images", cel_list(pool, &images));
    put_text(values, "registries", cel_list(pool, &registries));
}

/* Room for the largest pod that any of its tenants can have. */
static void add_bounds(json_t *values, struct namespace_users users)
{
    int64_t cpu = 0;
    int64_t memory_mib = 0;
    for (size_t at = 0; at < users.count; at++) {
        const struct container_bounds bounds = places_bounds(users.items[at]);
        cpu = MAX(cpu, bounds.cpu_millis);
        memory_mib = MAX(memory_mib, bounds.memory_mib);
    }
    put_amount(values, "max_cpu", cpu, "m");
    put_amount(values, "default_cpu", MIN(cpu, 100), "m");
    put_amount(values, "canary_cpu", MIN(places_bounds(users.items[0]).cpu_millis, 500), "m");
    put_amount(values, "max_memory", memory_mib, "Mi");

    json_t *quota = put_object(values, "quota");
    put_text(quota, "pods", "100");
    put_amount(quota, "limits.cpu", MAX(cpu, 100000), "m");
    put_amount(quota, "limits.memory", MAX(memory_mib, 64 * GIB / MIB), "Mi");
    put_text(quota, "limits.ephemeral-storage", "100Gi"); /* GKE Autopilot gives each pod 1Gi */
    put_text(quota, "services", "0");
}

/* The top level's, and over it what the namespace's tenants set for themselves. */
static bool add_quota(json_t *values, const struct policy *top, struct namespace_users users,
                      struct error *err)
{
    json_t *quota = json_object_get(values, "quota");
    const struct pairs *common = &top->kubernetes.quota;
    for (size_t i = 0; i < common->count; i++)
        put_text(quota, common->items[i].name, common->items[i].value);
    json_auto_t *set_by = json_object();
    for (size_t at = 0; at < users.count; at++) {
        const struct pairs *own = &users.items[at].policy->kubernetes.quota;
        for (size_t i = 0; i < own->count; i++) {
            const struct pair *bound = &own->items[i];
            if (is_same_text(pairs_get(common, bound->name), bound->value))
                continue;
            const char *id = users.items[at].tenant->id;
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

/* It goes where the pods of the namespace's first user do, and in the image for Python. */
static void add_canary(struct pool *pool, json_t *values, struct namespace_user user)
{
    const struct policy *policy = user.policy;
    struct pod_place place = policy_pod_place(pool, policy, user.tenant);
    put_text(values, "runtime_class", policy->levels[RISK_LOW].runtime_class);
    put_text(values, "priority_class", policy->kubernetes.priority_class);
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

/* Nothing that a runner makes has this label, and sbx-reap does not look for it. */
#define SETUP_LABEL "sbx/setup"

static void label_for_pruning(const json_t *objects, const char *home)
{
    json_auto_t *label = json_pack("{s{s{ss}}}", "metadata", "labels", SETUP_LABEL, home);
    for (size_t i = 0; i < json_array_size(objects); i++)
        json_object_update_recursive(json_array_get(objects, i), label);
}

/* The rest is the same in every namespace, and goes with it. */
static void add_instructions(struct buf *out, const char *home)
{
    static const char *const kinds[] = {
        "core/v1/Namespace", "apps/v1/Deployment", "networking.k8s.io/v1/NetworkPolicy",
        "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy",
        "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding"};
    buf_printf(out,
               "# To apply this, and delete what the policy no longer has, whole namespaces too:\n"
               "#   kubectl apply -f - --prune -l " SETUP_LABEL "=%s",
               home);
    for (size_t i = 0; i < LEN(kinds); i++)
        buf_printf(out, " \\\n#     --prune-allowlist %s", kinds[i]);
    buf_add_text(out, "\n");
}

bool manifests_add(struct buf *out, const struct policy *policy, const char *home,
                   struct error *err)
{
    if (!namespace_check(home, err))
        return false;
    AUTO_POOL struct pool pool = {0};
    json_auto_t *values = json_object();
    add_instructions(out, home);

    const struct strings namespaces = manifests_namespaces(&pool, policy, home);
    for (size_t i = 0; i < namespaces.count; i++) {
        add_names(values, home, namespaces.items[i]);
        const struct namespace_users users = places_users(&pool, policy, home, namespaces.items[i]);
        add_images(&pool, values, users);
        add_bounds(values, users);
        add_canary(&pool, values, users.items[0]);
        put_text(values, "places", places_expression(&pool, users));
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
            has_canary |= needs_canary(users.items[at].policy);
        json_auto_t *marks = marks_new(&users.items[0].policy->kubernetes, MARKS_FOR_CANARY);
        json_object_update_recursive(kube_field(canary, "0.spec.template.metadata"), marks);
        if (has_canary)
            json_array_extend(objects, canary);
        label_for_pruning(objects, home);
        yaml_add_documents(out, objects);
    }
    return true;
}
