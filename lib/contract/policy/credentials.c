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

static bool read_word(const struct node *node, const char *others, const char *what,
                      const char **out, struct error *err)
{
    return read_text(node, out, err) &&
           (!*out || is_word(*out, others) ||
            fail_at(node, err, REASON_BAD_INPUT, "expected the name of a %s", what));
}

static bool read_program(const struct reader *reader, const struct node *node, struct strings *out)
{
    return read_command(reader, node, out) &&
           (!node_is_set(node) || (out->count > 0 && *out->items[0]) ||
            fail_at(node, reader->err, REASON_BAD_INPUT, "give a command, as [./issue-token]"));
}

static bool read_source(const struct reader *reader, const struct node *node,
                        struct credential *out)
{
    static const char *const need_issue[] = {"revoke", "ttl", "timeout"};
    static const struct range ttl = {UNIT_MILLISECONDS, 1000, INT64_C(30) * 24 * 3600 * 1000};
    static const struct range timeout = {UNIT_MILLISECONDS, 1, INT64_C(600) * 1000};
    struct error *err = reader->err;
    if (!read_word(FIELD(node, "from_env"), "_", "variable", &out->from_env, err) ||
        !read_host_path(reader, FIELD(node, "from_file"), &out->from_file) ||
        !read_program(reader, FIELD(node, "issue"), &out->issue) ||
        !read_program(reader, FIELD(node, "revoke"), &out->revoke) ||
        !read_amount(reader, FIELD(node, "ttl"), &ttl, &out->ttl_ms) ||
        !read_amount(reader, FIELD(node, "timeout"), &timeout, &out->timeout_ms))
        return false;
    if (!!out->from_env + !!out->from_file + !!out->issue.count != 1)
        return fail_at(node, err, REASON_BAD_INPUT, "give one of from_env, from_file and issue");
    for (size_t i = 0; !out->issue.count && i < LEN(need_issue); i++)
        if (node_is_set(FIELD(node, need_issue[i])))
            return fail_at(FIELD(node, need_issue[i]), err, REASON_BAD_INPUT,
                           "this goes only with issue");
    return true;
}

/* weather-key is read from WEATHER_KEY. */
static const char *variable_named_after(struct pool *pool, const char *name)
{
    char *variable = pool_strdup(pool, name);
    for (char *at = variable; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    return variable;
}

static bool read_use(const struct reader *reader, const struct node *node, struct credential *out)
{
    static const char *const deliveries[] = {[DELIVERY_PROXY] = "proxy", [DELIVERY_ENV] = "env"};
    struct error *err = reader->err;
    if (!read_word(FIELD(node, "env"), "_", "variable", &out->env, err) ||
        !read_word(FIELD(node, "header"), "-_", "header", &out->header, err) ||
        !read_word(FIELD(node, "query"), "-_.", "parameter", &out->query, err) ||
        !read_choice(FIELD(node, "delivery"), NAMES(deliveries), &out->delivery, err))
        return false;
    if (out->header && out->query)
        return fail_at(node, err, REASON_BAD_INPUT, "give a header or a query, not both");
    if (!out->header && !out->query)
        out->header = "Authorization";
    if (!out->env)
        out->env = variable_named_after(reader->pool, out->name);
    return true;
}

bool read_credential(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {"from_env", "from_file", "issue",  "revoke", "ttl",
                                         "timeout",  "env",       "header", "query",  "delivery"};
    struct credential credential = {.name = node->key, .timeout_ms = DEFAULT_TIMEOUT_MS};
    if (!is_word(node->key, "-_.:/") || strlen(node->key) > 128)
        return fail_at(node, reader->err, REASON_BAD_INPUT, "expected a name such as weather-key");
    if (!read_object(node, NAMES(fields), reader->err) || !read_source(reader, node, &credential) ||
        !read_use(reader, node, &credential))
        return false;
    POOL_PUSH(reader->pool, &reader->policy->credentials, credential);
    return true;
}
