#include "contract/policy/egress.h"

#include <string.h>

#include "contract/policy/host.h"
#include "contract/policy/reader.h"
#include "core/base/text.h"

enum { RULE_NAME_MAX = 64, DENY_RULES_MAX = 1024 };

const char *const http_methods[7] = {"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"};

bool check_host_pattern(const char *text, struct error *err)
{
    return expect_text(host_pattern_is_valid(text), "a host, host:port or *.suffix", text, err);
}

bool check_path_pattern(const char *text, struct error *err)
{
    return expect_text(*text == '/' || *text == '*', "a path such as /v1/*", text, err);
}

static bool check_rule_name(const struct node *node, struct error *err)
{
    return (is_word(node->key, "-_.") && strlen(node->key) <= RULE_NAME_MAX) ||
           fail_at(node, err, REASON_BAD_INPUT,
                   "expected a name of at most %d letters, digits, dots, - and _", RULE_NAME_MAX);
}

static bool read_deny_rule(const struct doc_reader *reader, const struct node *node)
{
    struct deny_rule rule = {.name = node->key};
    const struct doc_field fields[] = {
        {"hosts", .list = &rule.hosts, .check = check_host_pattern},
        {"methods", .list = &rule.methods, .choices = NAMES(http_methods)},
        {"paths", .list = &rule.paths, .check = check_path_pattern},
    };
    if (!check_rule_name(node, reader->err) || !read_fields(reader, node, FIELDS(fields)))
        return false;
    if (rule.hosts.count + rule.methods.count + rule.paths.count == 0)
        return fail_at(node, reader->err, REASON_BAD_INPUT, "give hosts, methods or paths");
    POOL_PUSH(reader->pool, &reader->policy->egress.deny, rule);
    return true;
}

/* It may hold a password, so it is not quoted. */
static bool check_proxy_url(const char *url, struct error *err)
{
    return starts_with(url, "http://") || starts_with(url, "https://") ||
           fail(err, REASON_BAD_INPUT, "expected a URL such as http://proxy.example:3128");
}

bool read_egress(const struct doc_reader *reader, const struct node *node)
{
    struct egress_policy *out = &reader->policy->egress;
    const struct doc_field proxy[] = {
        {"url", .text = &out->proxy.url, .check = check_proxy_url, .is_required = true},
        {"resolves", .flag = &out->proxy.resolves},
        {"except", .list = &out->proxy.except, .check = check_host_pattern},
    };
    const struct doc_field fields[] = {
        {"deny", .read_entry = read_deny_rule},
        {"ca_file", .path = &out->ca_file},
        {"proxy", .members = FIELDS(proxy)},
        {"addresses", .pairs = &out->addresses},
        {"use_environment", .flag = &out->uses_environment},
    };
    out->section = node->value;
    if (!read_map(FIELD(node, "deny"), DENY_RULES_MAX, reader->err) ||
        !read_fields(reader, node, FIELDS(fields)))
        return false;
    for (size_t i = 0; i < out->addresses.count; i++) {
        const struct pair *pair = &out->addresses.items[i];
        if (!host_pattern_is_valid(pair->name) || !ip_parse(pair->value, &(struct in6_addr){0}))
            return fail_at(FIELD(FIELD(node, "addresses"), pair->name), reader->err,
                           REASON_BAD_INPUT, "expected a host and its IP address");
    }
    return true;
}

bool egress_policy_read(struct pool *pool, const struct node *node, const char *dir,
                        struct egress_policy *out, struct error *err)
{
    struct policy policy = {0};
    const bool is_read = read_egress(&(struct doc_reader){pool, err, dir, &policy}, node);
    *out = policy.egress;
    return is_read;
}

bool data_loss_policy_read(struct pool *pool, const struct node *node, struct data_loss_policy *out,
                           struct error *err)
{
    const struct node patterns = node_get(node, "patterns");
    struct pairs sources = {0};
    const struct doc_field fields[] = {
        {"requests", .choice = &out->requests, .choices = NAMES(data_loss_action_names)},
        {"output", .choice = &out->output, .choices = NAMES(data_loss_action_names)},
        {"personal_data", .flag = &out->table.has_personal_data},
        {"patterns", .pairs = &sources},
    };
    out->section = node->value;
    if (!read_fields(&(struct doc_reader){pool, err}, node, FIELDS(fields)))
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
