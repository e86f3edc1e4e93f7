/* The policy's `capabilities`. */
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/text.h"

const char *const http_budget_fields[HTTP_BUDGET_COUNT] = {
    "max_request_bytes", "max_response_bytes", "max_requests", "max_total_bytes", "timeout",
};

static enum effect effect_of(const char *method)
{
    if (strcmp(method, "DELETE") == 0)
        return EFFECT_DELETE;
    static const char *const safe[] = {"GET", "HEAD", "OPTIONS"};
    return name_index(safe, LEN(safe), method) >= 0 ? EFFECT_READ : EFFECT_WRITE;
}

static bool read_http(const struct doc_reader *reader, const struct node *node,
                      struct doc_fields common, struct capability *capability)
{
    static const struct range size = {UNIT_BYTES, 1, DOC_INTEGER_MAX};
    static const struct range count = {UNIT_COUNT, 1, DOC_INTEGER_MAX};
    static const struct range duration = {UNIT_MILLISECONDS, 1, DOC_INTEGER_MAX};
    struct http_rules *http = &capability->http;
    const struct doc_field fields[] = {
        {.members = common},
        {"hosts", .list = &http->hosts, .check = check_host_pattern, .is_required = true},
        {"methods", .list = &http->methods, .choices = NAMES(http_methods)},
        {"paths", .list = &http->paths, .check = check_path_pattern},
        {"credential", .text = &http->credential},
        {"allow_private", .flag = &http->allows_private},
        {"ca_file", .path = &http->ca_file},
        {"max_requests", .quantity = &http->budgets[HTTP_REQUESTS], .range = count},
        {"max_total_bytes", .quantity = &http->budgets[HTTP_TOTAL_BYTES], .range = size},
        {"max_request_bytes", .quantity = &http->budgets[HTTP_REQUEST_BYTES], .range = size},
        {"max_response_bytes", .quantity = &http->budgets[HTTP_RESPONSE_BYTES], .range = size},
        {"timeout", .quantity = &http->budgets[HTTP_TIMEOUT], .range = duration},
    };
    if (!read_fields(reader, node, FIELDS(fields)))
        return false;
    if (!node_is_set(FIELD(node, "methods"))) { /* then it only reads */
        strings_add(reader->pool, &http->methods, "GET");
        strings_add(reader->pool, &http->methods, "HEAD");
    }
    if (!node_is_set(FIELD(node, "paths")))
        strings_add(reader->pool, &http->paths, "/*");
    for (size_t i = 0; i < http->methods.count; i++)
        capability->effect = MAX(capability->effect, effect_of(http->methods.items[i]));
    const json_t *credentials = json_object_get(reader->policy->doc, "credentials");
    return !http->credential || json_object_get(credentials, http->credential) ||
           fail_at(FIELD(node, "credential"), reader->err, REASON_BAD_INPUT,
                   "\"%.80s\" is not among the policy's credentials", http->credential);
}

static bool read_data(const struct doc_reader *reader, const struct node *node,
                      struct doc_fields common, struct data_mount *data)
{
    const struct doc_field fields[] = {
        {.members = common},
        {"mount", .path = &data->host_path},
        {"claim", .text = &data->claim, .check = check_object_name},
    };
    const char *name = strchr(node->key, ':');
    if (!name || name[1] == '.' || !is_word(name + 1, "-_."))
        return fail_at(node, reader->err, REASON_BAD_INPUT,
                       "expected a name such as data.read:sales, which appears at /data/sales");
    data->path = pool_printf(reader->pool, "/data/%s", name + 1);
    if (!read_fields(reader, node, FIELDS(fields)))
        return false;
    return data->host_path || data->claim ||
           fail_at(node, reader->err, REASON_BAD_INPUT, "give a mount, a claim or both");
}

void add_capability(const struct doc_reader *reader, struct capability capability)
{
    struct policy *policy = reader->policy;
    put_integer(policy->capability_positions, capability.name, (int64_t)policy->capabilities.count);
    POOL_PUSH(reader->pool, &policy->capabilities, capability);
}

static struct capability capability_new(const struct node *node)
{
    /* Nothing looks at what is said over a bare connection. */
    if (node_is_set(FIELD(node, "cidrs")))
        return (struct capability){node->key, CAPABILITY_CIDR, EFFECT_WRITE};
    const bool is_data = starts_with(node->key, "data.") || node_is_set(FIELD(node, "mount")) ||
                         node_is_set(FIELD(node, "claim"));
    return (struct capability){node->key, is_data ? CAPABILITY_DATA : CAPABILITY_HTTP, EFFECT_READ};
}

bool read_capability(const struct doc_reader *reader, const struct node *node)
{
    struct policy *policy = reader->policy;
    struct error *err = reader->err;

    /* A language has its capability already, and an entry for it adds to that. */
    if (!policy_capability(policy, node->key)) {
        if (ends_with(node->key, ".execute"))
            return fail_at(node, err, REASON_BAD_INPUT, "no such language among the runtimes");
        if (!is_word(node->key, "-_.:/") || strlen(node->key) > 128)
            return fail_at(node, err, REASON_BAD_INPUT,
                           "expected a name such as http.read:weather");
        add_capability(reader, capability_new(node));
    }

    const json_t *position = json_object_get(policy->capability_positions, node->key);
    struct capability *capability = &policy->capabilities.items[json_integer_value(position)];
    const struct doc_field common[] = {
        {"effect", .choice = &capability->effect, .choices = NAMES(effect_names)},
        {"ceilings", .limits = &capability->ceilings},
    };
    switch (capability->kind) {
    case CAPABILITY_HTTP:
        return read_http(reader, node, FIELDS(common), capability);
    case CAPABILITY_CIDR:
        return read_cidr_rules(reader, node, FIELDS(common), &capability->cidr);
    case CAPABILITY_DATA:
        return read_data(reader, node, FIELDS(common), &capability->data);
    default:
        return read_fields(reader, node, FIELDS(common));
    }
}
