/* --mirror, and the ecosystem of each --install. */
#include <string.h>

#include "cli/exec/settings.h"
#include "contract/policy/mirror.h"
#include "core/base/path.h"
#include "core/base/shebang.h"
#include "core/base/text.h"

/* Takes "python:" or "npm:" off the front. ECOSYSTEM_COUNT if there is neither. */
static enum ecosystem take_prefix(const char **text)
{
    for (enum ecosystem ecosystem = 0; ecosystem < ECOSYSTEM_COUNT; ecosystem++) {
        const size_t len = strlen(ecosystem_names[ecosystem]);
        if (starts_with(*text, ecosystem_names[ecosystem]) && (*text)[len] == ':') {
            *text += len + 1;
            return ecosystem;
        }
    }
    return ECOSYSTEM_COUNT;
}

/* A command has no language to go by. */
static enum ecosystem guess_ecosystem(const struct exec_settings *settings, const char *package)
{
    static const char *const commands[] = {"node", "npm", "npx"};
    const char *command = path_basename(settings->flags.request.command.items[0]);
    const struct strings *mirrors = &settings->mirrors;
    const bool is_npm = strchr(package, '@') || name_index(commands, LEN(commands), command) >= 0 ||
                        (mirrors->count == 1 && strstr(mirrors->items[0], "npm") &&
                         !strstr(mirrors->items[0], "simple"));
    return is_npm ? ECOSYSTEM_NPM : ECOSYSTEM_PYTHON;
}

static void prefix_packages(struct pool *pool, struct exec_settings *settings,
                            bool is_wanted[ECOSYSTEM_COUNT])
{
    struct strings *install = &settings->flags.request.install;
    for (size_t i = 0; i < install->count; i++) {
        const char *package = install->items[i];
        enum ecosystem ecosystem = take_prefix(&package);
        if (ecosystem == ECOSYSTEM_COUNT)
            ecosystem = guess_ecosystem(settings, package);
        install->items[i] = pool_printf(pool, "%s:%s", ecosystem_names[ecosystem], package);
        is_wanted[ecosystem] = true;
    }
}

static bool add_mirror(struct pool *pool, struct exec_settings *settings, enum ecosystem ecosystem,
                       const char *url, struct error *err)
{
    const char *name = ecosystem_names[ecosystem];
    const char *capability = mirror_capability(pool, ecosystem);
    const struct capability *policys = policy_capability(&settings->policy, capability);
    if (!mirror_check_url(url, err))
        return fail_in(err, "--mirror");
    if (policys)
        return is_same_text(policys->mirror.url, url) ||
               fail(err, REASON_POLICY,
                    "--mirror: the policy has another mirror.%s, which stays in force; leave the "
                    "option out",
                    name);
    json_t *section = additions_section(pool, &settings->additions, "mirror");
    if (json_object_get(section, name))
        return fail(err, REASON_BAD_INPUT,
                    "--mirror: %s has two; name a further host of its files with --allow-host",
                    name);

    json_t *mirror = put_object(section, name);
    put_text(mirror, "url", url);
    put(mirror, "allow", json_pack("[s]", "*"));
    put_integer(mirror, "max_bytes", GIB);
    put(mirror, "allow_private", json_true());
    strings_add(pool, &settings->additions.granted, capability);
    return true;
}

bool exec_add_mirrors(struct pool *pool, struct exec_settings *settings, struct error *err)
{
    bool is_wanted[ECOSYSTEM_COUNT] = {0};
    prefix_packages(pool, settings, is_wanted);
    for (size_t i = 0; i < settings->mirrors.count; i++) {
        const char *url = settings->mirrors.items[i];
        enum ecosystem ecosystem = take_prefix(&url);
        if (settings->flags.request.install.count == 0)
            return fail(err, REASON_BAD_INPUT,
                        "--mirror needs --install; to let the program itself reach a host, give "
                        "--allow-host");
        if (ecosystem == ECOSYSTEM_COUNT && is_wanted[ECOSYSTEM_PYTHON] && is_wanted[ECOSYSTEM_NPM])
            return fail(err, REASON_BAD_INPUT,
                        "--mirror: there are packages for both pip and npm, so write python:URL or "
                        "npm:URL");
        if (ecosystem == ECOSYSTEM_COUNT)
            ecosystem = is_wanted[ECOSYSTEM_NPM] ? ECOSYSTEM_NPM : ECOSYSTEM_PYTHON;
        if (!add_mirror(pool, settings, ecosystem, url, err))
            return false;
    }
    return true;
}

void exec_choose_installer(struct pool *pool, const struct exec_settings *settings,
                           struct policy *policy)
{
    const char *command = settings->flags.request.command.items[0];
    const bool is_in_workdir = *command != '/' && strchr(command, '/');
    if (settings->flags.request.install.count == 0 || is_in_workdir ||
        interpreter_language(command) != LINT_PYTHON)
        return;
    for (size_t i = 0; i < policy->runtimes.count; i++) {
        struct runtime *runtime = &policy->runtimes.items[i];
        if (!is_same_text(runtime->language, "python") || runtime->has_own_command)
            continue;
        runtime->command = (struct strings){0};
        strings_add(pool, &runtime->command, command);
    }
}
