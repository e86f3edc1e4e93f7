/* The policy's `capabilities`. */
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/text.h"

const char *const http_budget_fields[HTTP_BUDGET_COUNT] = {
    "max_request_bytes", "max_response_bytes", "max_requests", "max_total_bytes", "timeout",
};

static const struct range any_size = {UNIT_BYTES, 1, DOC_INTEGER_MAX};
static const struct range any_count = {UNIT_COUNT, 1, DOC_INTEGER_MAX};
static const struct range any_duration = {UNIT_MILLISECONDS, 1, DOC_INTEGER_MAX};

bool read_methods(const struct reader *reader, const struct node *node, struct strings *list,
                  enum effect *effect)
{
    static const char *const methods[] = {"GET", "HEAD",  "OPTIONS", "POST",
                                          "PUT", "PATCH", "DELETE"};
    static const enum effect effects[LEN(methods)] = {
        EFFECT_READ,  EFFECT_READ,  EFFECT_READ,   EFFECT_WRITE,
        EFFECT_WRITE, EFFECT_WRITE, EFFECT_DELETE,
    };
    if (!read_strings(node, reader->pool, list, reader->err))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        unsigned method;
        if (!choice_parse(list->items[i], NAMES(methods), &method, reader->err))
            return fail_in_node(node, reader->err);
        *effect = MAX(*effect, effects[method]);
    }
    return true;
}

bool read_hosts(const struct reader *reader, const struct node *node, struct strings *hosts)
{
    return read_required(node, reader->err) && read_host_patterns(reader, node, hosts);
}

static bool read_http(const struct reader *reader, const struct node *node,
                      struct capability *capability)
{
    static const char *const fields[] = {
        "effect",
        "ceilings",
        "hosts",
        "methods",
        "paths",
        "credential",
        "allow_private",
        "ca_file",
        "max_requests",
        "max_total_bytes",
        "max_request_bytes",
        "max_response_bytes",
        "timeout",
    };
    static const struct range *const ranges[HTTP_BUDGET_COUNT] = {
        &any_size, &any_size, &any_count, &any_size, &any_duration,
    };
    struct http_rules *http = &capability->http;
    struct error *err = reader->err;
    if (!read_object(node, NAMES(fields), err) ||
        !read_hosts(reader, FIELD(node, "hosts"), &http->hosts) ||
        !read_methods(reader, FIELD(node, "methods"), &http->methods, &capability->effect) ||
        !read_path_patterns(reader, FIELD(node, "paths"), &http->paths) ||
        !read_bool(FIELD(node, "allow_private"), &http->allows_private, err) ||
        !read_host_path(reader, FIELD(node, "ca_file"), &http->ca_file) ||
        !read_text(FIELD(node, "credential"), &http->credential, err))
        return false;
    for (size_t i = 0; i < HTTP_BUDGET_COUNT; i++)
        if (!read_amount(reader, FIELD(node, http_budget_fields[i]), ranges[i], &http->budgets[i]))
            return false;
    if (!node_is_set(FIELD(node, "methods"))) { /* then it only reads */
        strings_add(reader->pool, &http->methods, "GET");
        strings_add(reader->pool, &http->methods, "HEAD");
    }
    if (!node_is_set(FIELD(node, "paths")))
        strings_add(reader->pool, &http->paths, "/*");

    const json_t *credentials = json_object_get(reader->policy->doc, "credentials");
    if (http->credential && !json_object_get(credentials, http->credential))
        return fail_at(FIELD(node, "credential"), err, REASON_BAD_INPUT,
                       "\"%.80s\" is not among the policy's credentials", http->credential);
    return true;
}

static bool read_data(const struct reader *reader, const struct node *node, struct data_mount *data)
{
    static const char *const fields[] = {"effect", "ceilings", "mount", "claim"};
    struct error *err = reader->err;
    const char *name = strchr(node->key, ':');
    if (!name || name[1] == '.' || !is_word(name + 1, "-_."))
        return fail_at(node, err, REASON_BAD_INPUT,
                       "expected a name such as data.read:sales, which appears at /data/sales");
    data->path = pool_printf(reader->pool, "/data/%s", name + 1);
    if (!read_object(node, NAMES(fields), err) ||
        !read_host_path(reader, FIELD(node, "mount"), &data->host_path) ||
        !read_object_name(FIELD(node, "claim"), &data->claim, err))
        return false;
    return data->host_path || data->claim ||
           fail_at(node, err, REASON_BAD_INPUT, "give a mount, a claim or both");
}

void add_capability(const struct reader *reader, struct capability capability)
{
    struct policy *policy = reader->policy;
    put_integer(policy->capability_positions, capability.name, (int64_t)policy->capabilities.count);
    POOL_PUSH(reader->pool, &policy->capabilities, capability);
}

static bool read_capability(const struct reader *reader, const struct node *node)
{
    static const char *const language_fields[] = {"effect", "ceilings"};
    struct policy *policy = reader->policy;
    struct error *err = reader->err;

    /* A language has its capability already, and an entry for it adds to that. */
    if (!policy_capability(policy, node->key)) {
        enum capability_kind kind =
            starts_with(node->key, "data.") ? CAPABILITY_DATA : CAPABILITY_HTTP;
        if (node_is_set(FIELD(node, "mount")) || node_is_set(FIELD(node, "claim")))
            kind = CAPABILITY_DATA;
        if (node_is_set(FIELD(node, "cidrs")))
            kind = CAPABILITY_CIDR;
        /* Nothing looks at what is said over a bare connection. */
        const enum effect effect = kind == CAPABILITY_CIDR ? EFFECT_WRITE : EFFECT_READ;
        if (ends_with(node->key, ".execute"))
            return fail_at(node, err, REASON_BAD_INPUT, "no such language among the runtimes");
        if (!is_word(node->key, "-_.:/") || strlen(node->key) > 128)
            return fail_at(node, err, REASON_BAD_INPUT,
                           "expected a name such as http.read:weather");
        add_capability(reader,
                       (struct capability){.name = node->key, .kind = kind, .effect = effect});
    }

    const json_t *position = json_object_get(policy->capability_positions, node->key);
    struct capability *capability = &policy->capabilities.items[json_integer_value(position)];
    if (!read_choice(FIELD(node, "effect"), NAMES(effect_names), &capability->effect, err) ||
        !read_limits(reader, FIELD(node, "ceilings"), &capability->ceilings))
        return false;
    switch (capability->kind) {
    case CAPABILITY_HTTP:
        return read_http(reader, node, capability);
    case CAPABILITY_CIDR:
        return read_cidr_rules(reader, node, &capability->cidr);
    case CAPABILITY_DATA:
        return read_data(reader, node, &capability->data);
    default:
        return read_object(node, NAMES(language_fields), err);
    }
}

bool read_capabilities(const struct reader *reader, const struct node *root)
{
    struct policy *policy = reader->policy;
    policy->capability_positions = doc_keep(reader->pool, json_object());
    for (size_t i = 0; i < policy->runtimes.count; i++) {
        const char *name = language_capability(reader->pool, policy->runtimes.items[i].language);
        add_capability(reader, (struct capability){name, CAPABILITY_LANGUAGE, EFFECT_READ});
    }
    return read_entries(reader, FIELD(root, "credentials"), read_credential) &&
           read_entries(reader, FIELD(root, "capabilities"), read_capability);
}
