/* A tenant's layer: the sections that it lays over the top level. Each layer is checked when the
 * policy is read, but a tenant's whole policy is made only once it is asked for. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "contract/policy/reader.h"

struct tenant_policies {
    pthread_mutex_t lock;
    struct pool pool;
    const struct policy **items; /* in the order of the tenants; NULL until asked for */
};

static const char *const layer_names[] = {
    "risk",       "trust",     "lint",          "artifacts", "sessions",
    "kubernetes", "data_loss", "retain_output", "attach",    "retain_contracts"};

struct names tenant_layer_names(void)
{
    return NAMES(layer_names);
}

static bool is_layer(const char *key)
{
    return name_index(layer_names, LEN(layer_names), key) >= 0;
}

void lay_over(json_t *base, json_t *layer)
{
    const char *key;
    json_t *value;
    json_object_foreach (layer, key, value) {
        json_t *old = json_object_get(base, key);
        if (json_is_object(old) && json_is_object(value))
            lay_over(old, value);
        else if (!json_is_object(old) || !json_is_null(value))
            json_object_set_nocheck(base, key, value);
    }
}

/* Reading has given the values of `merged` their one spelling, and the layer gets the same. */
static void take_spelling(json_t *layer, const json_t *merged)
{
    for (void *at = json_object_iter(layer); at; at = json_object_iter_next(layer, at)) {
        json_t *read = json_object_get(merged, json_object_iter_key(at));
        if (read && json_is_object(json_object_iter_value(at)))
            take_spelling(json_object_iter_value(at), read);
        else if (read && !json_is_object(read))
            json_object_iter_set(layer, at, read);
    }
}

/* A copy of one section of the top level, with the tenant's over it. */
static void merge_section(json_t *merged, const json_t *top, const char *key, const json_t *own)
{
    if (json_object_get(top, key))
        put(merged, key, json_deep_copy(json_object_get(top, key)));
    /* Approvers are a list of who is allowed, in all but spelling, so a tenant's stand alone. */
    if (strcmp(key, "trust") == 0 && json_object_get(own, "approvers"))
        json_object_del(json_object_get(merged, key), "approvers");
    json_auto_t *layer = json_object();
    put(layer, key, json_deep_copy(own));
    lay_over(merged, layer);
}

bool check_layer(const struct doc_reader *reader, const struct node *node, struct tenant *tenant)
{
    json_t *trust = json_object_get(node->value, "trust");
    if (json_is_null(json_object_get(trust, "approvers"))) /* nobody, and not the top level's */
        put_object(trust, "approvers");

    const char *key;
    json_t *own;
    json_object_foreach (node->value, key, own) {
        if (!is_layer(key))
            continue;
        tenant->has_layer = true;
        if (strcmp(key, "risk") == 0) {
            if (!check_levels(reader, FIELD(node, key)))
                return false;
            continue;
        }
        AUTO_POOL struct pool pool = {0};
        struct policy outcome = {0};
        struct node merged = *node;
        merged.value = doc_keep(&pool, json_object());
        merge_section(merged.value, reader->policy->doc, key, own);
        const struct doc_reader scratch = {&pool, reader->err, reader->dir, &outcome,
                                           .is_tenants = true};
        if (!read_layered_sections(&scratch, &merged))
            return false;
        take_spelling(node->value, merged.value);
        reader->policy->lists_any_issuers |= outcome.trust.lists_issuers;
    }
    return true;
}

static void release(void *policies)
{
    pool_free(&((struct tenant_policies *)policies)->pool);
}

struct tenant_policies *tenant_policies_new(struct pool *pool)
{
    struct tenant_policies *policies = pool_alloc(pool, 1, sizeof *policies);
    *policies = (struct tenant_policies){PTHREAD_MUTEX_INITIALIZER};
    return pool_adopt(pool, policies, release);
}

/* It reads back as a policy that gives this tenant the same, and lists no other. */
static json_t *outcome_document(const struct policy *top, const struct tenant *tenant,
                                json_t *merged)
{
    json_t *doc = json_copy(top->doc);
    json_object_update(doc, merged);
    json_t *own = json_copy(json_object_get(json_object_get(top->doc, "tenants"), tenant->id));
    for (size_t i = 0; i < LEN(layer_names); i++) {
        json_object_del(own, layer_names[i]);
        const json_t *value = json_object_get(doc, layer_names[i]);
        if (json_is_integer(value) && json_integer_value(value) == 0) /* nothing is retained */
            json_object_del(doc, layer_names[i]);
    }
    if (tenant->place.namespace)
        put_text(own, "namespace", tenant->place.namespace);
    put(put_object(doc, "tenants"), tenant->id, own);
    return doc;
}

static const struct policy *lay_tenant_over(struct pool *pool, const struct policy *top,
                                            const struct tenant *tenant)
{
    json_t *layer = json_object_get(json_object_get(top->doc, "tenants"), tenant->id);
    json_t *merged = doc_keep(pool, json_object());
    const char *key;
    json_t *own;
    json_object_foreach (layer, key, own)
        if (is_layer(key))
            merge_section(merged, top->doc, key, own);

    struct policy *policy = pool_alloc(pool, 1, sizeof *policy);
    *policy = *top;
    policy->outcome_for = tenant;
    json_auto_t *said = json_object();
    if (json_object_get(merged, "risk"))
        put(said, "risk",
            levels_said(json_object_get(top->doc, "risk"), json_object_get(layer, "risk"),
                        json_object_get(merged, "risk")));
    struct error err;
    const struct doc_reader reader = {pool,   &err, top->source_dir,
                                      policy, said, .is_tenants = true};
    if (!read_layered_sections(&reader, &(struct node){merged}))
        abort(); /* check_layer has read the same */
    policy->doc = doc_keep(pool, outcome_document(top, tenant, merged));
    return policy;
}

static const struct policy *outcome_of(const struct policy *policy, const struct tenant *tenant)
{
    struct tenant_policies *made = policy->tenant_policies;
    pthread_mutex_lock(&made->lock);
    if (!made->items)
        made->items = (const struct policy **)pool_alloc(&made->pool, policy->tenants.count,
                                                         sizeof(const struct policy *));
    const struct policy **outcome = &made->items[tenant - policy->tenants.items];
    if (!*outcome)
        *outcome = lay_tenant_over(&made->pool, policy, tenant);
    pthread_mutex_unlock(&made->lock);
    return *outcome;
}

const struct policy *policy_for_tenant(const struct policy *policy, const char *id)
{
    const struct tenant *tenant = policy_tenant(policy, id ?: DEFAULT_TENANT);
    if (policy->outcome_for && policy->outcome_for != tenant)
        abort(); /* one tenant would get another's keys */
    return tenant && tenant->has_layer && !policy->outcome_for ? outcome_of(policy, tenant)
                                                               : policy;
}

json_t *policy_tenant_document(const struct policy *policy, const struct tenant *tenant)
{
    return json_incref(outcome_of(policy, tenant)->doc);
}
