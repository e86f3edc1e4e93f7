#include "backend/pod/places.h"

#include <inttypes.h>
#include <string.h>

#include "backend/pod/spec.h"

/* More would pass the API server's bounds on the size and the cost of an expression. */
enum { NAMED_TENANTS_MAX = 500 };

#define ANY "*"

/* Of the tolerations that Kubernetes, GKE and EKS add. No operator sets nodes apart by these. */
static const char *const usual_toleration_keys[] = {"node.kubernetes.io/not-ready",
                                                    "node.kubernetes.io/unreachable",
                                                    "node.kubernetes.io/memory-pressure",
                                                    "kubernetes.io/arch",
                                                    "sandbox.gke.io/runtime",
                                                    "cloud.google.com/extended-duration-pods",
                                                    "eks.amazonaws.com/compute-type"};

struct namespace_users places_users(struct pool *pool, const struct policy *policy,
                                    const char *home, const char *namespace)
{
    struct namespace_users users = {0};
    if (strcmp(namespace, home) == 0)
        POOL_PUSH(pool, &users, (struct namespace_user){policy});
    for (size_t i = 0; i < policy->tenants.count; i++) {
        const struct tenant *tenant = &policy->tenants.items[i];
        if (strcmp(tenant->place.namespace ?: home, namespace) == 0)
            POOL_PUSH(pool, &users,
                      (struct namespace_user){policy_for_tenant(policy, tenant->id), tenant});
    }
    return users;
}

static bool is_check(struct namespace_user user)
{
    return !user.tenant && user.policy->lists_tenants;
}

int64_t places_ceiling(struct namespace_user user, enum limit limit)
{
    int64_t most = 0;
    for (size_t i = RISK_LOW; i < RISK_END; i++)
        most = MAX(most, user.policy->levels[i].ceilings.of[limit] ?: limit_specs[limit].range.max);
    const int64_t own = user.tenant ? user.tenant->ceilings.of[limit] : 0;
    return own ? MIN(own, most) : most;
}

/* A pod's memory also holds the files that its program is given. */
static struct sandbox_spec largest_spec(struct namespace_user user)
{
    const struct policy *policy = user.policy;
    const struct session_policy *sessions = &policy->sessions;
    struct sandbox_spec spec = {.is_live = sessions->max_count && sessions->max_live,
                                .room = {FILES_BYTES_MAX, FILES_COUNT_MAX}};
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        spec.limits.of[limit] = places_ceiling(user, limit);
    if (sessions->max_count) {
        spec.room.file_bytes += sessions->max_bytes;
        spec.room.file_count = MAX(spec.room.file_count, sessions->max_files);
    }
    spec.room.file_bytes += spec.room.file_count * PAGE_BYTES;
    for (size_t i = 0; i < policy->capabilities.count; i++)
        if (tenant_holds(user.tenant, &policy->capabilities.items[i]))
            spec.room.file_bytes += policy->capabilities.items[i].mirror.max_bytes;
    return spec;
}

struct container_bounds places_bounds(struct namespace_user user)
{
    const struct sandbox_spec check = {
        .limits.of = {[LIMIT_CPU_RATE] = CHECK_CPU_MILLIS, [LIMIT_MEMORY] = CHECK_MEMORY_BYTES},
        .room.file_bytes = FILES_BYTES_MAX,
    };
    const struct sandbox_spec spec = is_check(user) ? check : largest_spec(user);
    const struct kubernetes_policy *kubernetes = &user.policy->kubernetes;
    const int64_t memory = MAX(pod_sizes(&spec).memory_bytes, kubernetes->accepted_memory_bytes);
    return (struct container_bounds){
        MAX(spec.limits.of[LIMIT_CPU_RATE], kubernetes->accepted_cpu_millis),
        (memory + MIB - 1) / MIB};
}

/* The empty string gives an empty list its type, and matches nothing. */
static void put_list(struct pool *pool, json_t *place, const char *key, struct strings list)
{
    if (list.count == 0)
        strings_add(pool, &list, "");
    put_strings(place, key, &list);
}

static void put_one(json_t *place, const char *key, json_t *text)
{
    json_array_append_new(put_array(place, key), text);
}

static void put_nodes(struct pool *pool, json_t *place, struct namespace_user user)
{
    const struct kubernetes_policy *kubernetes = &user.policy->kubernetes;
    struct pod_place where = policy_pod_place(pool, user.policy, user.tenant);
    pairs_set(pool, &where.node_selector, "kubernetes.io/os", "linux");
    put_list(pool, place, "selector", pairs_as_variables(pool, &where.node_selector));

    struct strings tolerations = {0};
    for (size_t i = 0; i < json_array_size(where.tolerations); i++) {
        const json_t *one = json_array_get(where.tolerations, i);
        strings_add(pool, &tolerations,
                    pool_printf(pool, "%s %s %s %s", doc_text(one, "key") ?: "",
                                doc_text(one, "operator") ?: "Equal", doc_text(one, "value") ?: "",
                                doc_text(one, "effect") ?: ""));
    }
    put_list(pool, place, "tolerations", tolerations);

    struct strings keys = {0};
    for (size_t i = 0; i < LEN(usual_toleration_keys); i++)
        strings_add(pool, &keys, usual_toleration_keys[i]);
    strings_add_all(pool, &keys, &kubernetes->accepted_tolerations);
    if (where.max_gpus > 0)
        strings_add(pool, &keys, kubernetes->gpu_resource);
    put_list(pool, place, "toleration_keys", keys);
    put(place, "gpus",
        json_pack("[so]", kubernetes->gpu_resource, json_sprintf("%" PRId64, where.max_gpus)));
    put_one(place, "priority", json_string(kubernetes->priority_class ?: ANY));
}

/* Each is "RISK CLASS". A pod that names no risk may have the class of any. */
static void put_runtime_classes(struct pool *pool, json_t *place, const struct policy *policy)
{
    struct strings classes = {0};
    for (size_t i = RISK_LOW; i < RISK_END; i++) {
        const char *class = policy->levels[i].runtime_class ?: ANY;
        strings_add(pool, &classes, pool_printf(pool, "%s %s", risk_names[i], class));
        strings_add_once(pool, &classes, pool_printf(pool, " %s", class));
    }
    put_list(pool, place, "classes", classes);
}

static void put_grants(struct pool *pool, json_t *place, struct namespace_user user)
{
    struct strings ports = {0};
    struct strings claims = {0};
    for (size_t i = 0; !is_check(user) && i < user.policy->capabilities.count; i++) {
        const struct capability *capability = &user.policy->capabilities.items[i];
        const struct cidr_rules *rules = &capability->cidr;
        if (!tenant_holds(user.tenant, capability))
            continue;
        if (capability->data.claim)
            strings_add_once(pool, &claims, capability->data.claim);
        for (size_t j = 0; j < rules->cidrs.count; j++)
            for (size_t k = 0; k < rules->ports.count; k++)
                strings_add(pool, &ports,
                            pool_printf(pool, "%s %s %d", rules->cidrs.items[j],
                                        rules->ports.items[k].protocol,
                                        rules->ports.items[k].number));
    }
    put_list(pool, place, "ports", ports);
    put_list(pool, place, "claims", claims);
}

/* Every member is a list of strings, since CEL takes no map whose values differ in type. */
static json_t *place_of(struct namespace_user user)
{
    AUTO_POOL struct pool pool = {0};
    json_t *place = json_object();
    const struct container_bounds bounds = places_bounds(user);
    put_one(place, "cpu", json_sprintf("%" PRId64 "m", bounds.cpu_millis));
    put_one(place, "memory", json_sprintf("%" PRId64 "Mi", bounds.memory_mib));
    put_nodes(&pool, place, user);
    put_runtime_classes(&pool, place, user.policy);
    put_grants(&pool, place, user);
    return place;
}

const char *places_expression(struct pool *pool, struct namespace_users users)
{
    json_auto_t *places = json_array();
    json_auto_t *by_rules = json_object(); /* tenants whose rules are the same share a place */
    for (size_t i = 0; i < users.count; i++) {
        const struct namespace_user user = users.items[i];
        json_auto_t *place = place_of(user);
        AUTO_FREE char *rules = json_dumps(place, JSON_COMPACT);
        if (!json_object_get(by_rules, rules)) {
            json_object_set(by_rules, rules, put_array(place, "tenants"));
            json_array_append(places, place);
        }
        const char *id = user.tenant ? user.tenant->id : is_check(user) ? CHECK_TENANT : ANY;
        json_array_append_new(json_object_get(by_rules, rules), json_string(id));
    }
    for (size_t i = 0; i < json_array_size(places); i++) {
        json_t *place = json_array_get(places, i);
        if (json_array_size(json_object_get(place, "tenants")) > NAMED_TENANTS_MAX)
            put_one(place, "tenants", json_string(ANY));
    }
    AUTO_FREE char *text = json_dumps(places, 0);
    return pool_strdup(pool, text);
}
