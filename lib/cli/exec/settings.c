#include "cli/exec/settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "cli/policy_changes.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

static bool suits_a_command(const char *option)
{
    static const char *const names[] = {
        "dir",      "include",       "exclude",        "input",          "env",
        "id",       "tenant",        "subject",        "trace-id",       "traceparent",
        "label",    "capability",    "effect",         "risk",           "install",
        "artifact", "artifact-type", "artifact-count", "artifact-bytes", "truncate-output"};
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (strcmp(option, limit_specs[i].flag) == 0)
            return true;
    return name_index(names, LEN(names), option) >= 0;
}

void exec_settings_add_options(struct cli *cli, struct exec_settings *settings)
{
    const struct cli_option access[] = {
        {"workdir", "DIR", "start there; what it writes goes to a copy", .is_single = true,
         .text = &settings->workdir},
        {"diff", "FILE", "save its edits there, as a patch", .is_single = true,
         .text = &settings->changes.diff_path},
        {"apply", NULL, "with --workdir: write its edits back", .flag = &settings->changes.applies},
        {"hide", "PATTERN", "with --workdir: hide these too", .list = &settings->hide},
        {"show", "PATTERN", "with --workdir: show these although they hold secrets",
         .list = &settings->show},
        {"read", "PATH", "let it read a file or a directory", .list = &settings->reads},
        {"allow-host", "HOST", "let it reach a host over HTTP", .list = &settings->hosts},
        {"secret", "VAR@HOST", "send a variable to a host, unseen by the program",
         .list = &settings->secrets},
        {"mirror", "URL", "take the packages of --install from this index or registry",
         .list = &settings->mirrors},
    };
    cli_add(cli, access, LEN(access));

    struct cli of_requests = {cli->pool};
    request_flags_add(&of_requests, &settings->flags);
    for (size_t i = 0; i < of_requests.options.count; i++)
        if (suits_a_command(of_requests.options.items[i].name))
            cli_add(cli, &of_requests.options.items[i], 1);

    settings->cgroup = getenv("SBX_CGROUP");
    const struct cli_option runner[] = {
        {"result", "FILE", "save the result there", .text = &settings->result_path},
        {"artifacts-dir", "DIR", "keep artifacts there; default: the state directory",
         .text = &settings->artifacts.dir},
        {"sign", "KEY", "sign with this Ed25519 private key", .is_single = true,
         .text = &settings->key_path},
        {"policy", "FILE", "default: $SBX_POLICY, then sbx-policy(5)",
         .text = &settings->policy_path},
        {"state-dir", "DIR", "default: $SBX_STATE_DIR, then sbx(7)", .text = &settings->state_path},
        {"cgroup", "DIR", "make cgroups there; default: $SBX_CGROUP", .text = &settings->cgroup},
    };
    cli_add(cli, runner, LEN(runner));
}

/* They fit a build, or a day at a terminal. As any default, each gives way to a ceiling. */
static void raise_defaults(struct policy *policy)
{
    struct sysinfo host = {0};
    (void)sysinfo(&host);
    const int64_t host_mib = (int64_t)(host.totalram * host.mem_unit) / MIB;
    const int64_t memory = MIN(8 * GIB, host_mib * 3 / 4 * MIB);
    const struct limits roomy = {{
        [LIMIT_WALL_CLOCK] = INT64_C(8) * 60 * 60 * 1000,
        [LIMIT_CPU_RATE] = INT64_C(1000) * get_nprocs(),
        [LIMIT_MEMORY] = memory,
        [LIMIT_PIDS] = 1024,
        [LIMIT_OPEN_FILES] = MIN(16384, fd_raise_limit()),
        [LIMIT_WORKSPACE_BYTES] = memory / 2, /* which is in memory too */
        [LIMIT_WORKSPACE_FILES] = 500000,
    }};
    for (enum risk risk = RISK_LOW; risk < RISK_END; risk++)
        for (size_t i = 0; i < LIMIT_COUNT; i++)
            policy->levels[risk].defaults.of[i] =
                MAX(policy->levels[risk].defaults.of[i], roomy.of[i]);
}

/* What tells a program how to show its output. A terminal's type holds only where it has one. */
static void pass_on_variables(struct pool *pool, struct pairs *env)
{
    static const char *const names[] = {"NO_COLOR", "TZ", "TERM", "COLORTERM"};
    const size_t count = LEN(names) - (isatty(STDOUT_FILENO) || isatty(STDERR_FILENO) ? 0 : 2);
    for (size_t i = 0; i < count; i++)
        if (getenv(names[i]) && !pairs_get(env, names[i]))
            pairs_set(pool, env, names[i], getenv(names[i]));
}

static bool load_files(struct pool *pool, struct exec_settings *settings, struct error *err)
{
    struct request *request = &settings->flags.request;
    const char **script =
        settings->workdir || settings->flags.dir ? NULL : exec_find_script(&request->command);
    if (!request_flags_load(pool, &settings->flags, &(struct strings){script, script ? 1 : 0}, err))
        return false;
    if (script) /* --input may have named it too */
        manifest_remove(pool, &request->files, &request->inputs);
    const char *path = script ? *script : NULL;
    if (path && !workspace_path_clean(pool, &path, &(struct error){0}))
        *script = path_join(pool, ".", request->first_operand);
    request->first_operand = NULL;
    return true;
}

/* For a version that comes while the run waits for its tenant's max_concurrent. The additions are
 * chosen by the first one. */
static bool amend(void *settings_pointer, struct pool *pool, struct policy *policy,
                  struct error *err)
{
    const struct exec_settings *settings = settings_pointer;
    if (!settings->watch)
        return true;
    if (!policy_add(pool, policy, &settings->additions, err))
        return false;
    exec_choose_installer(pool, settings, policy);
    return true;
}

static void report_change(void *settings, const struct policy_change *change)
{
    policy_change_report(((const struct exec_settings *)settings)->state_path, change);
}

static bool load_policy(struct pool *pool, struct exec_settings *settings, struct error *err)
{
    const struct policy_hooks hooks = {amend, report_change, settings};
    settings->watch = policy_watch_open(pool, settings->policy_path, hooks, err);
    if (settings->watch)
        settings->policy = *policy_watch_last(settings->watch, pool);
    return settings->watch != NULL;
}

bool exec_settings_load(struct pool *pool, struct exec_settings *settings,
                        const struct strings *command, struct error *err)
{
    struct request *request = &settings->flags.request;
    request->language = LANGUAGE_COMMAND;
    request->command = *command;
    if (!load_policy(pool, settings, err) || !exec_add_mounts(pool, settings, err) ||
        !exec_add_network(pool, settings, err) || !exec_add_mirrors(pool, settings, err) ||
        !policy_add(pool, &settings->policy, &settings->additions, err))
        return false;
    settings->policy = *policy_for_tenant(&settings->policy, request->identity.tenant_id);
    raise_defaults(&settings->policy);
    exec_choose_installer(pool, settings, &settings->policy);
    pass_on_variables(pool, &request->env);
    if (request->artifacts.paths.count == 0)
        artifact_rules_lay_over(pool, &request->artifacts, &(struct artifact_rules){0},
                                settings->flags.dir);
    return load_files(pool, settings, err);
}
