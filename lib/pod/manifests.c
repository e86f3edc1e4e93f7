#include "pod/manifests.h"

#include <string.h>

#include "doc/yaml.h"
#include "pod/template.h"
#include "policy/image.h"

static const char setup_template[] =
#include "kubernetes_setup.inc"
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

const json_t *manifests_runner_rules(struct pool *pool, struct error *err)
{
    const json_t *objects = template_fill(pool, setup_template, NULL, err);
    size_t at = 0; /* the runner's is the first Role */
    while (at < json_array_size(objects) && !doc_is(json_array_get(objects, at), "Role"))
        at++;
    return json_object_get(json_array_get(objects, at), "rules");
}

/* As a CEL expression. The policy's reader lets no quote or backslash into these names. */
static const char *cel_list(struct pool *pool, const struct strings *names)
{
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < names->count; i++)
        buf_printf(&list, "%s'%s'", i ? ", " : "", names->items[i]);
    return pool_printf(pool, "[%s]", buf_text(&list));
}

static void add_images(struct pool *pool, json_t *values, const struct policy *policy)
{
    struct strings images = {0};
    for (size_t i = 0; i < policy->runtimes.count; i++) {
        const char *image = policy->runtimes.items[i].image;
        if (image && image_is_approved(pool, &policy->kubernetes, image))
            strings_add_once(pool, &images, image);
    }
    put_text(values, "images", cel_list(pool, &images));
    put_text(values, "registries", cel_list(pool, &policy->kubernetes.registries));
}

/* Room for the largest pod that any level of risk allows. */
static void add_bounds(json_t *values, const struct policy *policy)
{
    int64_t cpu = 0;
    int64_t memory = 0;
    for (size_t i = RISK_LOW; i < RISK_END; i++) {
        cpu = MAX(cpu, policy->levels[i].ceilings.of[LIMIT_CPU_RATE]);
        memory = MAX(memory, policy->levels[i].ceilings.of[LIMIT_MEMORY]);
    }
    const int64_t memory_mib = (memory + GIB) / MIB; /* with the agent, the files and the inputs */
    put_amount(values, "max_cpu", cpu, "m");
    put_amount(values, "default_cpu", MIN(cpu, 100), "m");
    put_amount(values, "max_memory", memory_mib, "Mi");

    json_t *quota = put_object(values, "quota");
    put_text(quota, "pods", "100");
    put_amount(quota, "limits.cpu", MAX(cpu, 100000), "m");
    put_amount(quota, "limits.memory", MAX(memory_mib, 64 * GIB / MIB), "Mi");
    put_text(quota, "limits.ephemeral-storage", "4Gi");
    put_text(quota, "services", "0");
    for (size_t i = 0; i < policy->kubernetes.quota.count; i++)
        put_text(quota, policy->kubernetes.quota.items[i].name,
                 policy->kubernetes.quota.items[i].value);
}

static void add_names(struct pool *pool, json_t *values, const char *home, const char *namespace)
{
    put_text(values, "home", home);
    put_text(values, "namespace", namespace);
    put(values, "pod_rules", json_sprintf("sbx-pods.%s", namespace));
    put(values, "network_rules", json_sprintf("sbx-network.%s", namespace));

    json_t *objects = put_array(values, "accounts");
    struct strings users = {0};
    for (size_t i = 0; i < LEN(accounts); i++) {
        strings_add(pool, &users,
                    pool_printf(pool, "system:serviceaccount:%s:%s", home, accounts[i]));
        if (strcmp(namespace, home) == 0)
            json_array_append_new(objects, json_pack("{sssss{ssss}}", "apiVersion", "v1", "kind",
                                                     "ServiceAccount", "metadata", "name",
                                                     accounts[i], "namespace", home));
    }
    /* The CronJob's account has the reaper's name in another namespace. */
    put(values, "is_own_account",
        json_sprintf("request.userInfo.username in %s || "
                     "request.userInfo.username.endsWith(':sbx-reaper')",
                     cel_list(pool, &users)));
}

bool manifests_add(struct buf *out, const struct policy *policy, const char *home,
                   struct error *err)
{
    if (!namespace_check(home, err))
        return false;
    AUTO_POOL struct pool pool = {0};
    json_auto_t *values = json_object();
    add_images(&pool, values, policy);
    add_bounds(values, policy);

    const struct strings namespaces = manifests_namespaces(&pool, policy, home);
    for (size_t i = 0; i < namespaces.count; i++) {
        add_names(&pool, values, home, namespaces.items[i]);
        const json_t *objects = template_fill(&pool, setup_template, values, err);
        if (!objects)
            return false;
        yaml_add_documents(out, objects);
    }
    return true;
}
