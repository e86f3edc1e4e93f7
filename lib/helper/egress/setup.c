#include "helper/egress/setup.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/build_id.h"

bool grant_names_host(const struct egress_grant *grant, const struct host *host)
{
    struct host at_its_port = *host;
    for (size_t i = 0; i < grant->http.hosts.count; i++) {
        const char *pattern = grant->http.hosts.items[i];
        const char *colon = strrchr(pattern, ':');
        at_its_port.port = colon ? (int)strtol(colon + 1, NULL, 10) : 0;
        if (host_matches(pattern, &at_its_port, ANY_PORT))
            return true;
    }
    return false;
}

static void put_grants(json_t *doc, const char *key, const struct egress_grants *grants)
{
    json_t *list = put_array(doc, key);
    for (size_t i = 0; i < grants->count; i++) {
        const struct egress_grant *grant = &grants->items[i];
        json_t *entry = append_object(list);
        put_text(entry, "name", grant->name);
        put_strings(entry, "hosts", &grant->http.hosts);
        put_strings(entry, "methods", &grant->http.methods);
        put_strings(entry, "paths", &grant->http.paths);
        for (size_t j = 0; j < HTTP_BUDGET_COUNT; j++)
            put_integer(entry, http_budget_fields[j], grant->http.budgets[j]);
        put_text(entry, "ca_file", grant->http.ca_file);
        put(entry, "allow_private", json_boolean(grant->http.allows_private));
        put_text(entry, "value", grant->credential.value);
        put_text(entry, "placeholder", grant->credential.placeholder);
        put_text(entry, "header", grant->credential.header);
        put_text(entry, "query", grant->credential.query);
    }
}

json_t *setup_to_json(const struct egress_setup *setup)
{
    json_t *doc = json_object();
    put_text(doc, "release", build_id);
    put_grants(doc, "grants", &setup->grants);
    put_grants(doc, "offers", &setup->offers);
    put(doc, "egress", json_deep_copy(setup->egress.section) ?: json_null());
    put(doc, "data_loss", json_deep_copy(setup->data_loss.section) ?: json_null());
    return doc;
}

static bool read_grant(struct pool *pool, const struct node *node, struct egress_grant *grant,
                       struct error *err)
{
    static const struct range budget = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    struct http_rules *http = &grant->http;
    for (size_t i = 0; i < HTTP_BUDGET_COUNT; i++)
        if (!read_quantity(FIELD(node, http_budget_fields[i]), &budget, &http->budgets[i], err))
            return false;
    return read_required(FIELD(node, "name"), err) &&
           read_text(FIELD(node, "name"), &grant->name, err) &&
           read_strings(FIELD(node, "hosts"), pool, &http->hosts, err) &&
           read_strings(FIELD(node, "methods"), pool, &http->methods, err) &&
           read_strings(FIELD(node, "paths"), pool, &http->paths, err) &&
           read_text(FIELD(node, "ca_file"), &http->ca_file, err) &&
           read_bool(FIELD(node, "allow_private"), &http->allows_private, err) &&
           read_text(FIELD(node, "value"), &grant->credential.value, err) &&
           read_text(FIELD(node, "placeholder"), &grant->credential.placeholder, err) &&
           read_text(FIELD(node, "header"), &grant->credential.header, err) &&
           read_text(FIELD(node, "query"), &grant->credential.query, err);
}

static bool read_grants(struct pool *pool, const struct node *list, struct egress_grants *out,
                        struct error *err)
{
    for (size_t i = 0; i < json_array_size(list->value); i++) {
        const struct node entry = node_at(list, i);
        struct egress_grant grant = {0};
        if (!read_grant(pool, &entry, &grant, err))
            return false;
        POOL_PUSH(pool, out, grant);
    }
    return true;
}

bool setup_from_json(struct pool *pool, json_t *doc, struct egress_setup *out, struct error *err)
{
    const struct node root = {doc};
    *out = (struct egress_setup){0};
    return read_grants(pool, FIELD(&root, "grants"), &out->grants, err) &&
           read_grants(pool, FIELD(&root, "offers"), &out->offers, err) &&
           egress_policy_read(pool, FIELD(&root, "egress"), "/", &out->egress, err) &&
           data_loss_policy_read(pool, FIELD(&root, "data_loss"), &out->data_loss, err);
}
