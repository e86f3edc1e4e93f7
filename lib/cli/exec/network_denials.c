#include "cli/exec/network_denials.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cli/exec/host_argument.h"
#include "cli/tool.h"
#include "contract/policy/host.h"
#include "core/base/text.h"
#include "run/job/network_denial.h"

enum { LINES_MAX = 20 };

/* A rule that leaves nothing of the host. The proxy would say so, but a look-up never gets there.
 */
static const struct deny_rule *rule_against(const struct egress_policy *policy, const char *name)
{
    struct host host;
    if (!host_parse(bytes_of(name), &host))
        return NULL;
    for (size_t i = 0; i < policy->deny.count; i++) {
        const struct deny_rule *rule = &policy->deny.items[i];
        if (!rule->methods.count && !rule->paths.count &&
            host_is_among(&rule->hosts, &host, ANY_PORT))
            return rule;
    }
    return NULL;
}

static const char *describe_host(struct pool *pool, const struct policy *policy, const char *host)
{
    if (!host)
        return "denied a connection to an IP address; --allow-host ADDRESS:PORT would allow it";
    const struct deny_rule *rule = rule_against(&policy->egress, host);
    struct error err;
    if (rule)
        return pool_printf(pool, "denied %s; the policy denies it (egress.deny.%s)", host,
                           rule->name);
    if (strchr(host, '*'))
        return pool_printf(pool, "denied %s, whose name holds sensitive data", host);
    if (!host_argument_parse(pool, host, &(struct host_argument){0}, &err))
        return pool_printf(pool, "denied %s; %s", host, err.message);
    const char *quote = *host == '[' ? "'" : "";
    return pool_printf(pool, "denied %s; --allow-host %s%s%s would allow it", host, quote, host,
                       quote);
}

static const char *describe(struct pool *pool, const struct policy *policy,
                            const struct network_denial *denial)
{
    const char *rule = denial->rule;
    const char *host = denial->host ?: "a request";
    if (strcmp(rule, "hosts") == 0 && strcmp(denial->field, "capabilities") != 0)
        return pool_printf(pool,
                           "%s was looked up, but no request followed; if the program wanted "
                           "another port, --allow-host %s:PORT would allow it",
                           host, host);
    if (strcmp(rule, "hosts") == 0)
        return describe_host(pool, policy, denial->host);
    if (starts_with(rule, "deny:"))
        return pool_printf(pool, "denied %s; the policy denies it (%s)", host, denial->field);
    if (strcmp(rule, "allow_private") == 0)
        return pool_printf(pool,
                           "denied %s, which resolves to a private or reserved address; give "
                           "--allow-host the address and use that, or use a --capability with "
                           "allow_private",
                           host);
    if (strcmp(rule, "protocol") == 0)
        return pool_printf(pool, "denied %s: %s; only HTTP/1 and WebSocket pass the proxy", host,
                           denial->detail);
    if (strcmp(rule, "placeholder") == 0)
        return denial->detail;
    if (starts_with(denial->field, "capabilities.") || starts_with(denial->field, "data_loss."))
        return pool_printf(pool, "denied %s: %s; the policy denies it (%s)", host, denial->detail,
                           denial->field);
    return pool_printf(pool, "denied %s: %s", host, denial->detail);
}

/* A reader that has stopped must not keep the runner from its deadlines. */
static bool can_print_now(const struct network_denials *denials)
{
    return !denials->waits && poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) == 1;
}

static void take(void *context, const struct network_denial *denial)
{
    struct network_denials *denials = context;
    AUTO_POOL struct pool pool = {0};
    const char *key =
        pool_printf(&pool, "%s %s %s", denial->rule, denial->host ?: "", denial->field);
    if (denials->keys.count <= LINES_MAX && !strings_have(&denials->keys, key)) {
        const char *line = denials->keys.count < LINES_MAX
                               ? describe(&pool, denials->policy, denial)
                               : "further denials of the network are not printed";
        strings_add(&denials->pool, &denials->keys, pool_strdup(&denials->pool, key));
        strings_add_once(&denials->pool, &denials->lines, pool_strdup(&denials->pool, line));
    }
    while (denials->printed < denials->lines.count && can_print_now(denials))
        tool_say("%s", denials->lines.items[denials->printed++]);
}

void network_denials_begin(struct network_denials *denials, const struct policy *policy)
{
    *denials = (struct network_denials){policy, .waits = isatty(STDERR_FILENO)};
    network_observer_set((struct network_observer){take, denials});
}

void network_denials_end(struct network_denials *denials)
{
    network_observer_set((struct network_observer){0});
    while (denials->printed < denials->lines.count)
        tool_say("%s", denials->lines.items[denials->printed++]);
    pool_free(&denials->pool);
}
