/* The policy's `tenants` and `roles`: who may hold which capability. */
#include <string.h>

#include "contract/policy/reader.h"

static bool check_capabilities(const struct doc_reader *reader, const struct node *node,
                               const struct strings *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (!policy_capability(reader->policy, names->items[i]))
            return fail_at(node, reader->err, REASON_BAD_INPUT,
                           "\"%.128s\" is not among the policy's capabilities", names->items[i]);
    return true;
}

/* Left blank, it is there and empty. */
static bool read_names(const struct doc_reader *reader, const struct node *node,
                       struct strings *out)
{
    if (!json_is_null(node->value))
        return read_strings(node, reader->pool, out, reader->err);
    node_replace(node, json_array());
    return true;
}

bool read_role(const struct doc_reader *reader, const struct node *node)
{
    struct strings names = {0};
    return read_names(reader, node, &names) && check_capabilities(reader, node, &names);
}

static const json_t *role_capabilities(const struct policy *policy, const json_t *role)
{
    return json_object_get(json_object_get(policy->doc, "roles"), json_string_value(role));
}

static bool read_subject(const struct doc_reader *reader, const struct node *node)
{
    struct strings roles = {0};
    if (!read_names(reader, node, &roles))
        return false;
    for (size_t i = 0; i < roles.count; i++)
        if (!role_capabilities(reader->policy, json_array_get(node->value, i)))
            return fail_at(node, reader->err, REASON_BAD_INPUT,
                           "\"%.128s\" is not among the policy's roles", roles.items[i]);
    return true;
}

/* A tenant that lists no capabilities has those of its subjects' roles. */
static void add_roles_capabilities(const struct doc_reader *reader, struct tenant *tenant)
{
    json_auto_t *seen = json_object();
    const char *subject;
    json_t *roles;
    json_object_foreach (tenant->subject_roles, subject, roles) {
        for (size_t i = 0; i < json_array_size(roles); i++) {
            const json_t *role = json_array_get(roles, i);
            if (json_object_get(seen, json_string_value(role)))
                continue;
            put(seen, json_string_value(role), json_true());
            const json_t *names = role_capabilities(reader->policy, role);
            for (size_t j = 0; j < json_array_size(names); j++)
                strings_add(reader->pool, &tenant->capabilities,
                            json_string_value(json_array_get(names, j)));
        }
    }
    tenant->lists_capabilities = true;
}

/* The fields of a pod's place may stand in the tenant itself or in its `kubernetes`. */
static bool read_own_kubernetes(const struct doc_reader *reader, const struct node *node,
                                struct tenant *tenant)
{
    const struct node section = node_get(node, "kubernetes");
    const char *key;
    json_t *value;
    json_object_foreach (section.value, key, value)
        if (json_object_get(node->value, key))
            return fail_at(FIELD(&section, key), reader->err, REASON_BAD_INPUT,
                           "the tenant also sets this outside its kubernetes; keep one of the two");
    tenant->place.namespace = tenant->place.namespace ?: doc_text(section.value, "namespace");
    const struct node quota = node_get(&section, "quota");
    return tenant->place.namespace || json_object_size(quota.value) == 0 ||
           fail_at(&quota, reader->err, REASON_BAD_INPUT,
                   "a quota holds for a whole namespace, so give the tenant one of its own");
}

bool read_tenant(const struct doc_reader *reader, const struct node *node)
{
    struct tenant tenant = {.id = node->key};
    json_t *subjects = json_object_get(node->value, "subjects");
    tenant.subject_roles = json_is_object(subjects) ? subjects : NULL;
    tenant.lists_subjects = tenant.subject_roles;
    const struct doc_field fields[] = {
        {"capabilities", .list = &tenant.capabilities, .is_listed = &tenant.lists_capabilities},
        tenant.subject_roles ? (struct doc_field){"subjects", .read_entry = read_subject}
                             : (struct doc_field){"subjects", .list = &tenant.subjects,
                                                  .is_listed = &tenant.lists_subjects},
        {"ceilings", .limits = &tenant.ceilings},
        {"max_concurrent", .quantity = &tenant.max_concurrent, .range = {UNIT_COUNT, 1, 100000}},
        {"suspended", .flag = &tenant.is_suspended},
        {.others = tenant_layer_names()},
    };
    if (json_is_null(node->value)) /* it is listed all the same */
        node_replace(node, json_object());
    if (!read_pod_place(reader, node, FIELDS(fields), &tenant.place) ||
        !check_capabilities(reader, FIELD(node, "capabilities"), &tenant.capabilities) ||
        !check_layer(reader, node, &tenant) || !read_own_kubernetes(reader, node, &tenant))
        return false;
    if (tenant.subject_roles && !tenant.lists_capabilities)
        add_roles_capabilities(reader, &tenant);
    struct policy *policy = reader->policy;
    put_integer(policy->tenant_positions, tenant.id, (int64_t)policy->tenants.count);
    POOL_PUSH(reader->pool, &policy->tenants, tenant);
    return true;
}

const struct tenant *policy_tenant(const struct policy *policy, const char *id)
{
    const json_t *position = json_object_get(policy->tenant_positions, id);
    return position ? &policy->tenants.items[json_integer_value(position)] : NULL;
}

bool policy_check_tenant(const struct policy *policy, const char *id, struct error *err)
{
    const struct tenant *tenant = policy_tenant(policy, id);
    if (!tenant)
        return !policy->lists_tenants ||
               fail(err, REASON_POLICY, "tenant_id: the policy does not list the tenant \"%s\"",
                    id);
    return !tenant->is_suspended ||
           fail(err, REASON_POLICY, "tenant_id: the policy has suspended the tenant \"%s\"", id);
}

bool tenant_has_subject(const struct tenant *tenant, const char *subject)
{
    if (!tenant->lists_subjects || !subject)
        return !tenant->lists_subjects;
    return json_object_get(tenant->subject_roles, subject) ||
           strings_have(&tenant->subjects, subject);
}

bool subject_has_role_for(const struct policy *policy, const struct tenant *tenant,
                          const char *subject, const struct capability *capability)
{
    if (!tenant || !tenant->subject_roles || capability->is_operators)
        return true;
    const json_t *roles = subject ? json_object_get(tenant->subject_roles, subject) : NULL;
    for (size_t i = 0; i < json_array_size(roles); i++) {
        const json_t *names = role_capabilities(policy, json_array_get(roles, i));
        for (size_t j = 0; j < json_array_size(names); j++)
            if (strcmp(json_string_value(json_array_get(names, j)), capability->name) == 0)
                return true;
    }
    return false;
}
