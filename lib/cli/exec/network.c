/* --allow-host and --secret. */
#include <string.h>

#include "cli/exec/settings.h"

static json_t *add_host(struct pool *pool, struct exec_settings *settings, const char *host)
{
    static const char *methods[] = {"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH"};
    struct policy_additions *additions = &settings->additions;
    const char *name = pool_printf(pool, "host:%zu", additions->granted.count + 1);
    json_t *capability = put_object(additions_section(pool, additions, "capabilities"), name);
    put_strings(capability, "hosts", &(struct strings){&host, 1});
    put_strings(capability, "methods", &(struct strings){methods, LEN(methods)});
    strings_add(pool, &additions->granted, name);
    strings_add(pool, &settings->flags.request.capabilities, name);
    return capability;
}

static bool add_secret(struct pool *pool, struct exec_settings *settings, const char *text,
                       struct error *err)
{
    const char *at = strchr(text, '@');
    if (!at)
        return fail(err, REASON_BAD_INPUT, "--secret: expected a variable's name, @ and a host");
    const char *variable = pool_strndup(pool, text, (size_t)(at - text));
    json_t *credentials = additions_section(pool, &settings->additions, "credentials");
    json_t *credential = put_object(credentials, variable);
    put_text(credential, "from_env", variable);
    put_text(credential, "env", variable);
    put_text(add_host(pool, settings, at + 1), "credential", variable);
    return true;
}

bool exec_add_network(struct pool *pool, struct exec_settings *settings, struct error *err)
{
    for (size_t i = 0; i < settings->hosts.count; i++)
        (void)add_host(pool, settings, settings->hosts.items[i]);
    for (size_t i = 0; i < settings->secrets.count; i++)
        if (!add_secret(pool, settings, settings->secrets.items[i], err))
            return false;
    return true;
}
