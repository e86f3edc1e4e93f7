/* The policy's `capabilities`. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/text.h"

const char *const http_budget_fields[HTTP_BUDGET_COUNT] = {
    "max_request_bytes", "max_response_bytes", "max_requests", "max_total_bytes",
    "timeout",           "max_tokens",
};

static enum effect effect_of(const char *method)
{
    if (strcmp(method, "DELETE") == 0)
        return EFFECT_DELETE;
    static const char *const safe[] = {"GET", "HEAD", "OPTIONS"};
    return name_index(safe, LEN(safe), method) >= 0 ? EFFECT_READ : EFFECT_WRITE;
}

#define ALL_METHODS "*"

/* Those who name a method mean to use it, and it implies an effect. All of them together tell as
 * little as a bare connection does, so then the policy must state the effect. */
static bool settle_methods(const struct doc_reader *reader, const struct node *node,
                           struct capability *capability)
{
    struct http_rules *http = &capability->http;
    if (!node_is_set(FIELD(node, "methods"))) { /* then it only reads */
        strings_add(reader->pool, &http->methods, "GET");
        strings_add(reader->pool, &http->methods, "HEAD");
    }
    for (size_t i = 0; i < http->methods.count; i++)
        capability->effect = MAX(capability->effect, effect_of(http->methods.items[i]));
    if (http->allows_websocket)
        capability->effect = MAX(capability->effect, EFFECT_WRITE);
    if (strings_have(&http->methods, ALL_METHODS)) {
        if (!node_is_set(FIELD(node, "effect")))
            return fail_at(FIELD(node, "methods"), reader->err, REASON_BAD_INPUT,
                           "with \"*\", give the capability an effect, such as write or delete");
        http->methods = (struct strings){0};
        for (size_t i = 0; i < LEN(http_methods); i++)
            strings_add(reader->pool, &http->methods, http_methods[i]);
    }
    return !http->allows_websocket || strings_have(&http->methods, "GET") ||
           fail_at(FIELD(node, "websocket"), reader->err, REASON_BAD_INPUT,
                   "a WebSocket begins with GET, which is not among the methods");
}

static bool read_http(const struct doc_reader *reader, const struct node *node,
                      struct doc_fields common, struct capability *capability)
{
    static const struct range size = {UNIT_BYTES, 1, DOC_INTEGER_MAX};
    static const struct range count = {UNIT_COUNT, 1, DOC_INTEGER_MAX};
    static const struct range duration = {UNIT_MILLISECONDS, 1, DOC_INTEGER_MAX};
    const char *methods[LEN(http_methods) + 1] = {[LEN(http_methods)] = ALL_METHODS};
    memcpy(methods, http_methods, sizeof http_methods);
    struct http_rules *http = &capability->http;
    const struct doc_field fields[] = {
        {.members = common},
        {"hosts", .list = &http->hosts, .check = check_host_pattern, .is_required = true},
        {"methods", .list = &http->methods, .choices = NAMES(methods)},
        {"paths", .list = &http->paths, .check = check_path_pattern},
        {"credential", .text = &http->credential},
        {"allow_private", .flag = &http->allows_private},
        {"websocket", .flag = &http->allows_websocket},
        {"ca_file", .path = &http->ca_file},
        {"max_requests", .quantity = &http->budgets[HTTP_REQUESTS], .range = count},
        {"max_total_bytes", .quantity = &http->budgets[HTTP_TOTAL_BYTES], .range = size},
        {"max_request_bytes", .quantity = &http->budgets[HTTP_REQUEST_BYTES], .range = size},
        {"max_response_bytes", .quantity = &http->budgets[HTTP_RESPONSE_BYTES], .range = size},
        {"max_tokens", .quantity = &http->budgets[HTTP_TOKENS], .range = count},
        {"timeout", .quantity = &http->budgets[HTTP_TIMEOUT], .range = duration},
    };
    if (!read_fields(reader, node, FIELDS(fields)) || !settle_methods(reader, node, capability))
        return false;
    if (!node_is_set(FIELD(node, "paths")))
        strings_add(reader->pool, &http->paths, "/*");
    const json_t *credentials = json_object_get(reader->policy->doc, "credentials");
    return !http->credential || json_object_get(credentials, http->credential) ||
           fail_at(FIELD(node, "credential"), reader->err, REASON_BAD_INPUT,
                   "\"%.80s\" is not among the policy's credentials", http->credential);
}

static bool parse_number(const char *text, long most, long *out)
{
    char *end;
    *out = strtol(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && *out <= most;
}

/* In the one spelling that Kubernetes takes without a warning. NULL if it is not a range. */
static const char *normal_cidr(struct pool *pool, const char *text)
{
    const char *slash = strchrnul(text, '/');
    const int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    const long bits = family == AF_INET6 ? 128 : 32;
    struct in6_addr address = {0};
    long prefix;
    if (!*slash || !parse_number(slash + 1, bits, &prefix) ||
        inet_pton(family, pool_strndup(pool, text, (size_t)(slash - text)), &address) != 1 ||
        (family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address)))
        return NULL;
    for (long bit = prefix; bit < bits; bit++)
        if (address.s6_addr[bit / 8] & (0x80 >> bit % 8))
            return NULL;
    char normal[INET6_ADDRSTRLEN];
    return pool_printf(pool, "%s/%ld", inet_ntop(family, &address, normal, sizeof normal), prefix);
}

static bool read_port(const struct doc_reader *reader, const struct node *node,
                      struct cidr_rules *out)
{
    const char *text = json_is_string(node->value) ? json_string_value(node->value) : "";
    const bool is_udp = starts_with(text, "udp/");
    long number = (long)json_integer_value(node->value);
    const size_t prefix_len = is_udp || starts_with(text, "tcp/") ? strlen("tcp/") : 0;
    if (*text && !parse_number(text + prefix_len, UINT16_MAX, &number))
        number = 0;
    if (number < 1 || number > UINT16_MAX)
        return fail_at(node, reader->err, REASON_BAD_INPUT,
                       "expected a port such as 5432, tcp/5432 or udp/123");
    if (prefix_len == 0) /* a quoted number has the plain one's hash */
        node_replace(node, json_integer(number));
    POOL_PUSH(reader->pool, &out->ports, (struct cidr_port){is_udp ? "UDP" : "TCP", (int)number});
    return true;
}

/* Ranges of addresses and ports, for protocols other than HTTP. */
static bool read_cidr_rules(const struct doc_reader *reader, const struct node *node,
                            struct doc_fields common, struct cidr_rules *out)
{
    const struct doc_field fields[] = {
        {.members = common}, {"cidrs", .list = &out->cidrs}, {"ports"}};
    const struct node ports = node_get(node, "ports");
    if (!read_fields(reader, node, FIELDS(fields)) ||
        !read_array(&ports, READ_PAIRS_MAX, reader->err))
        return false;
    for (size_t i = 0; i < out->cidrs.count; i++) {
        const char *normal = normal_cidr(reader->pool, out->cidrs.items[i]);
        if (!expect_text(normal, "a range such as 10.2.0.0/16, with no bit set past its prefix",
                         out->cidrs.items[i], reader->err))
            return fail_in_node(FIELD(node, "cidrs"), reader->err);
        out->cidrs.items[i] = normal;
    }
    for (size_t i = 0; i < json_array_size(ports.value); i++) {
        const struct node port = node_at(&ports, i);
        if (!read_port(reader, &port, out))
            return false;
    }
    /* To Kubernetes, an empty list stands for all. */
    return (out->cidrs.count > 0 && out->ports.count > 0) ||
           fail_at(node, reader->err, REASON_BAD_INPUT, "give at least one of cidrs and of ports");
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
