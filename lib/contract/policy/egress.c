#include "contract/policy/egress.h"

#include <string.h>

#include "contract/policy/host.h"
#include "contract/policy/reader.h"
#include "core/base/text.h"

enum { RULE_NAME_MAX = 64, DENY_RULES_MAX = 1024 };

bool read_host_patterns(const struct reader *reader, const struct node *node, struct strings *out)
{
    if (!read_strings(node, reader->pool, out, reader->err))
        return false;
    for (size_t i = 0; i < out->count; i++)
        if (!host_pattern_is_valid(out->items[i]))
            return fail_at(node, reader->err, REASON_BAD_INPUT,
                           "expected a host, host:port or *.suffix, but found \"%.80s\"",
                           out->items[i]);
    return true;
}

bool read_path_patterns(const struct reader *reader, const struct node *node, struct strings *out)
{
    if (!read_strings(node, reader->pool, out, reader->err))
        return false;
    for (size_t i = 0; i < out->count; i++)
        if (*out->items[i] != '/' && *out->items[i] != '*')
            return fail_at(node, reader->err, REASON_BAD_INPUT,
                           "expected a path such as /v1/*, but found \"%.80s\"", out->items[i]);
    return true;
}

static bool check_rule_name(const struct node *node, struct error *err)
{
    return (is_word(node->key, "-_.") && strlen(node->key) <= RULE_NAME_MAX) ||
           fail_at(node, err, REASON_BAD_INPUT,
                   "expected a name of at most %d letters, digits, dots, - and _", RULE_NAME_MAX);
}

static bool read_deny_rule(const struct reader *reader, const struct node *node,
                           struct egress_policy *egress)
{
    static const char *const fields[] = {"hosts", "methods", "paths"};
    struct deny_rule rule = {.name = node->key};
    if (!check_rule_name(node, reader->err) || !read_object(node, NAMES(fields), reader->err) ||
        !read_host_patterns(reader, FIELD(node, "hosts"), &rule.hosts) ||
        !read_methods(reader, FIELD(node, "methods"), &rule.methods, &(enum effect){0}) ||
        !read_path_patterns(reader, FIELD(node, "paths"), &rule.paths))
        return false;
    if (rule.hosts.count + rule.methods.count + rule.paths.count == 0)
        return fail_at(node, reader->err, REASON_BAD_INPUT, "give hosts, methods or paths");
    POOL_PUSH(reader->pool, &egress->deny, rule);
    return true;
}

static bool read_proxy(const struct reader *reader, const struct node *node,
                       struct upstream_proxy *proxy)
{
    static const char *const fields[] = {"url", "resolves", "except"};
    struct error *err = reader->err;
    if (!node_is_set(node))
        return true;
    if (!read_object(node, NAMES(fields), err) || !read_required(FIELD(node, "url"), err) ||
        !read_text(FIELD(node, "url"), &proxy->url, err))
        return false;
    if (!starts_with(proxy->url, "http://") && !starts_with(proxy->url, "https://"))
        return fail_at(FIELD(node, "url"), err, REASON_BAD_INPUT,
                       "expected a URL such as http://proxy.example:3128");
    return read_bool(FIELD(node, "resolves"), &proxy->resolves, err) &&
           read_host_patterns(reader, FIELD(node, "except"), &proxy->except);
}

static bool read_addresses(const struct reader *reader, const struct node *node, struct pairs *out)
{
    if (!read_pairs(node, reader->pool, out, reader->err))
        return false;
    for (size_t i = 0; i < out->count; i++) {
        const struct pair *pair = &out->items[i];
        if (!host_pattern_is_valid(pair->name) || !ip_parse(pair->value, &(struct in6_addr){0}))
            return fail_at(FIELD(node, pair->name), reader->err, REASON_BAD_INPUT,
                           "expected a host and its IP address");
    }
    return true;
}

bool egress_policy_read(struct pool *pool, const struct node *node, const char *dir,
                        struct egress_policy *out, struct error *err)
{
    static const char *const fields[] = {"deny", "ca_file", "proxy", "addresses"};
    const struct reader reader = {.pool = pool, .dir = dir, .err = err};
    const struct node deny = node_get(node, "deny");
    out->section = node->value;
    if (!read_object(node, NAMES(fields), err) || !read_map(&deny, DENY_RULES_MAX, err))
        return false;
    const char *name;
    json_t *entry;
    json_object_foreach (deny.value, name, entry)
        if (!read_deny_rule(&reader, FIELD(&deny, name), out))
            return false;
    return read_host_path(&reader, FIELD(node, "ca_file"), &out->ca_file) &&
           read_proxy(&reader, FIELD(node, "proxy"), &out->proxy) &&
           read_addresses(&reader, FIELD(node, "addresses"), &out->addresses);
}

bool data_loss_policy_read(struct pool *pool, const struct node *node, struct data_loss_policy *out,
                           struct error *err)
{
    static const char *const fields[] = {"requests", "output", "personal_data", "patterns"};
    const struct node patterns = node_get(node, "patterns");
    struct pairs sources = {0};
    out->section = node->value;
    if (!read_object(node, NAMES(fields), err) ||
        !read_choice(FIELD(node, "requests"), NAMES(data_loss_action_names), &out->requests, err) ||
        !read_choice(FIELD(node, "output"), NAMES(data_loss_action_names), &out->output, err) ||
        !read_bool(FIELD(node, "personal_data"), &out->table.has_personal_data, err) ||
        !read_pairs(&patterns, pool, &sources, err))
        return false;
    for (size_t i = 0; i < sources.count; i++) {
        const struct node pattern = node_get(&patterns, sources.items[i].name);
        if (!check_rule_name(&pattern, err))
            return false;
        if (!secret_table_add(pool, &out->table, pattern.key, sources.items[i].value, err))
            return fail_in_node(&pattern, err);
    }
    return true;
}
