/* --allow-host and --secret. Each host becomes a capability without budgets. */
#include <stdlib.h>
#include <string.h>

#include "cli/exec/host_argument.h"
#include "cli/exec/settings.h"
#include "core/base/text.h"

static json_t *new_capability(struct pool *pool, struct exec_settings *settings, const char *option)
{
    struct policy_additions *additions = &settings->additions;
    json_t *section = additions_section(pool, additions, "capabilities");
    const char *name = NULL;
    for (size_t number = 1;
         !name || json_object_get(section, name) || policy_capability(&settings->policy, name);
         number++)
        name = pool_printf(pool, "%s:%zu", option, number);
    strings_add(pool, &additions->granted, name);
    strings_add(pool, &settings->flags.request.capabilities, name);
    return put_object(section, name);
}

/* The effect is that of a bare connection, since "any method" says no more of what is done. */
static bool add_host(struct pool *pool, struct exec_settings *settings, const char *option,
                     const char *text, const char *credential, struct error *err)
{
    struct host_argument host;
    if (!host_argument_parse(pool, text, &host, err))
        return fail_in(err, "--%s", option);
    json_t *capability = new_capability(pool, settings, option);
    put_strings(capability, "hosts", &host.patterns);
    put(capability, "methods", json_pack("[s]", "*"));
    put_text(capability, "effect", effect_names[EFFECT_WRITE]);
    put(capability, "websocket", json_true());
    put(capability, "allow_private", json_boolean(host.is_private));
    if (credential)
        put_text(capability, "credential", credential);
    return true;
}

/* A URL may hold commas of its own, and so is never a list. */
static bool add_hosts(struct pool *pool, struct exec_settings *settings, const char *option,
                      const char *list, const char *credential, struct error *err)
{
    const size_t before = settings->additions.granted.count;
    char *rest = pool_strdup(pool, list);
    for (const char *text; (text = strsep(&rest, strpbrk(list, "/@") ? "" : ", \t\r\n"));)
        if (*text && !add_host(pool, settings, option, text, credential, err))
            return false;
    return settings->additions.granted.count > before ||
           fail(err, REASON_BAD_INPUT, "--%s: the host is missing", option);
}

/* What looks unlike a variable's name is not quoted: the shell may have put the secret there. */
static bool check_variable(const char *name, struct error *err)
{
    const bool is_name = is_word(name, "_");
    const char *value = is_name ? getenv(name) : NULL;
    if (value && *value)
        return true;
    if (is_name && !strpbrk(name, "abcdefghijklmnopqrstuvwxyz"))
        return fail(err, REASON_BAD_INPUT, "--secret: %.80s is empty, or is not exported", name);
    return fail(err, REASON_BAD_INPUT,
                "--secret: what stands before the @ names no exported variable; give the name, "
                "without a $ or a value");
}

static bool add_secret(struct pool *pool, struct exec_settings *settings, const char *text,
                       struct error *err)
{
    const char *at = strchr(text, '@');
    if (!at)
        return fail(err, REASON_BAD_INPUT,
                    "--secret: expected a variable's name, @ and a host, as in "
                    "API_KEY@api.example.com");
    const char *variable = pool_strndup(pool, text, (size_t)(at - text));
    if (!check_variable(variable, err))
        return false;
    const char *name = pool_printf(pool, "secret:%s", variable);
    if (policy_credential(&settings->policy, name))
        return fail(err, REASON_BAD_INPUT, "--secret: the policy has a credential %s already",
                    name);
    json_t *credential =
        put_object(additions_section(pool, &settings->additions, "credentials"), name);
    put_text(credential, "from_env", variable);
    put_text(credential, "env", variable);
    put_text(credential, "header", USUAL_PLACES);
    return add_hosts(pool, settings, "secret", at + 1, name, err);
}

bool exec_add_network(struct pool *pool, struct exec_settings *settings, struct error *err)
{
    const struct request *request = &settings->flags.request;
    const bool may_connect = settings->hosts.count || settings->secrets.count ||
                             request->install.count ||
                             request->capabilities.count > settings->additions.mounts.count;
    if (may_connect && !json_object_get(settings->policy.egress.section, "use_environment"))
        put(additions_section(pool, &settings->additions, "egress"), "use_environment",
            json_true());
    for (size_t i = 0; i < settings->hosts.count; i++)
        if (!add_hosts(pool, settings, "allow-host", settings->hosts.items[i], NULL, err))
            return false;
    for (size_t i = 0; i < settings->secrets.count; i++)
        if (!add_secret(pool, settings, settings->secrets.items[i], err))
            return false;
    return true;
}
