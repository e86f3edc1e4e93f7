/* The policy's `credentials`: where each comes from, and where it may go. */
#include <ctype.h>
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/text.h"

enum { DEFAULT_TIMEOUT_MS = 10 * 1000 };

const struct credential *policy_credential(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->credentials.count; i++)
        if (strcmp(policy->credentials.items[i].name, name) == 0)
            return &policy->credentials.items[i];
    return NULL;
}

/* None of these quotes the text, which may be a secret that was put in the wrong field. */
static bool check_variable(const char *text, struct error *err)
{
    return is_word(text, "_") || fail(err, REASON_BAD_INPUT, "expected the name of a variable");
}

static bool check_header(const char *text, struct error *err)
{
    return is_word(text, "-_") || strcmp(text, USUAL_PLACES) == 0 ||
           fail(err, REASON_BAD_INPUT, "expected the name of a header");
}

static bool check_parameter(const char *text, struct error *err)
{
    return is_word(text, "-_.") || fail(err, REASON_BAD_INPUT, "expected the name of a parameter");
}

static bool check_combination(const struct node *node, const struct credential *credential,
                              struct error *err)
{
    static const char *const need_issue[] = {"revoke", "ttl", "timeout"};
    if (!!credential->from_env + !!credential->from_file + !!credential->issue.count != 1)
        return fail_at(node, err, REASON_BAD_INPUT, "give one of from_env, from_file and issue");
    for (size_t i = 0; !credential->issue.count && i < LEN(need_issue); i++)
        if (node_is_set(FIELD(node, need_issue[i])))
            return fail_at(FIELD(node, need_issue[i]), err, REASON_BAD_INPUT,
                           "this goes only with issue");
    return !credential->header || !credential->query ||
           fail_at(node, err, REASON_BAD_INPUT, "give a header or a query, not both");
}

/* weather-key is read from WEATHER_KEY. */
static const char *variable_named_after(struct pool *pool, const char *name)
{
    char *variable = pool_strdup(pool, name);
    for (char *at = variable; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    return variable;
}

bool read_credential(const struct doc_reader *reader, const struct node *node)
{
    static const char *const deliveries[] = {[DELIVERY_PROXY] = "proxy", [DELIVERY_ENV] = "env"};
    static const char no_command[] = "give a command, as [./issue-token]";
    struct credential out = {.name = node->key, .timeout_ms = DEFAULT_TIMEOUT_MS};
    const struct doc_field fields[] = {
        {"from_env", .text = &out.from_env, .check = check_variable},
        {"from_file", .path = &out.from_file},
        {"issue", .command = &out.issue, .if_empty = no_command},
        {"revoke", .command = &out.revoke, .if_empty = no_command},
        {"ttl", .quantity = &out.ttl_ms, .range = {UNIT_MILLISECONDS, 1000, 30 * DAY_MS}},
        {"timeout", .quantity = &out.timeout_ms, .range = {UNIT_MILLISECONDS, 1, 10 * MINUTE_MS}},
        {"env", .text = &out.env, .check = check_variable},
        {"header", .text = &out.header, .check = check_header},
        {"query", .text = &out.query, .check = check_parameter},
        {"delivery", .choice = &out.delivery, .choices = NAMES(deliveries)},
    };
    if (!is_word(node->key, "-_.:/") || strlen(node->key) > 128)
        return fail_at(node, reader->err, REASON_BAD_INPUT, "expected a name such as weather-key");
    if (!read_fields(reader, node, FIELDS(fields)) || !check_combination(node, &out, reader->err))
        return false;
    if (!out.header && !out.query)
        out.header = "Authorization";
    if (!out.env)
        out.env = variable_named_after(reader->pool, out.name);
    POOL_PUSH(reader->pool, &reader->policy->credentials, out);
    return true;
}
