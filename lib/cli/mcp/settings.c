#include "cli/mcp/settings.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/policy_changes.h"
#include "core/base/path.h"
#include "core/base/text.h"

enum { DEFAULT_MAX_SESSIONS = 8 };
/* About 8,000 tokens. The policy's default would fill a model's context with one result. */
#define DEFAULT_OUTPUT_BYTES (32 * KIB)

const char *const mcp_language_names[MCP_LANGUAGE_COUNT] = {"python", "javascript", "shell",
                                                            LANGUAGE_COMMAND};

static bool is_operators(const char *option)
{
    static const char *const names[] = {
        "input", "env",        "tenant",        "subject",        "trace-id",       "traceparent",
        "label", "capability", "effect",        "risk",           "install",        "waive",
        "arch",  "artifact",   "artifact-type", "artifact-count", "artifact-bytes", "gpus"};
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (strcmp(option, limit_specs[i].flag) == 0)
            return true;
    return name_index(names, LEN(names), option) >= 0;
}

void mcp_settings_add_options(struct cli *cli, struct mcp_settings *settings)
{
    static const struct range sessions_range = {UNIT_COUNT, 1, 256};
    struct cli of_requests = {cli->pool};
    request_flags_add(&of_requests, &settings->flags);
    for (size_t i = 0; i < of_requests.options.count; i++) {
        struct cli_option option = of_requests.options.items[i];
        if (strcmp(option.name, "artifact") == 0)
            option.help = "export only these; default: all that a call makes";
        if (is_operators(option.name))
            cli_add(cli, &option, 1);
    }
    const struct cli_option own[] = {
        {"enforce", "CLASS", "do not waive shell-escape, dynamic-code, or all",
         .list = &settings->enforced},
        {"session", "NAME", "use that session, and keep it; default: a temporary one",
         .is_single = true, .text = &settings->flags.request.session},
        {"max-sessions", "N", "let the client have up to N sessions; default: 8",
         .quantity = &settings->max_sessions, .range = &sessions_range},
        {"preload", "MODULE", "import it while idle; default: numpy, pandas, pyplot",
         .list = &settings->preload},
        {"no-preload", NULL, "import nothing ahead", .flag = &settings->preloads_nothing},
        {"pod", NULL, "run in a Kubernetes pod, through sbx-pod", .flag = &settings->uses_pods},
        {"kubeconfig", "FILE", "default: $KUBECONFIG, then ~/.kube/config",
         .text = &settings->for_runner.kubeconfig},
        {"context", "NAME", "default: the kubeconfig's current one",
         .text = &settings->for_runner.context},
        {"namespace", "NAME", "default: the policy's, the context's, then sbx",
         .text = &settings->for_runner.namespace},
        {"artifacts-dir", "DIR", "keep artifacts there; default: the state directory",
         .text = &settings->for_runner.artifacts_dir},
        {"sign", "KEY", "sign with this Ed25519 private key", .is_single = true,
         .text = &settings->key_path},
        {"policy", "FILE", "default: $SBX_POLICY, then sbx-policy(5)",
         .text = &settings->policy_path},
        {"state-dir", "DIR", "default: $SBX_STATE_DIR, then sbx(7)", .text = &settings->state_path},
    };
    cli_add(cli, own, LEN(own));
}

static bool check_combination(const struct mcp_settings *settings, struct error *err)
{
    if (!settings->uses_pods && (settings->for_runner.kubeconfig || settings->for_runner.context ||
                                 settings->for_runner.namespace))
        return fail(err, REASON_BAD_INPUT, "--kubeconfig, --context and --namespace go with --pod");
    return !settings->preloads_nothing || settings->preload.count == 0 ||
           fail(err, REASON_BAD_INPUT, "give --preload or --no-preload, not both");
}

/* Where a model may run any command, these two findings would only get in its way. */
static bool settle_waivers(struct pool *pool, struct mcp_settings *settings, struct error *err)
{
    const char *const choices[] = {class_names[CLASS_DYNAMIC_CODE], class_names[CLASS_SHELL_ESCAPE],
                                   "all"};
    const struct strings *enforced = &settings->enforced;
    const struct lint_policy *lint = &settings->policy.lint;
    struct strings *waive = &settings->flags.request.waive;
    if (!waivers_expand(pool, waive, err))
        return false;
    for (size_t i = 0; i < enforced->count; i++)
        if (!choice_parse(enforced->items[i], NAMES(choices), &(unsigned){0}, err))
            return fail_in(err, "--enforce");
    for (size_t i = 0; i < LEN(choices) - 1; i++) {
        const bool is_enforced =
            strings_have(enforced, choices[i]) || strings_have(enforced, "all");
        if (is_enforced && strings_have(waive, choices[i]))
            return fail(err, REASON_BAD_INPUT, "--enforce and --waive both name %s", choices[i]);
        if (!is_enforced && (!lint->lists_waivable || strings_have(&lint->waivable, choices[i])))
            strings_add_once(pool, waive, choices[i]);
    }
    return true;
}

struct request mcp_settings_request(struct pool *pool, const struct mcp_settings *settings,
                                    const char *session)
{
    struct request flags = settings->flags.request;
    flags.inputs = (struct files){0};
    flags.install = (struct strings){0};
    struct request request = {0};
    request_lay_over(pool, &request, &flags);
    request.session = session;
    request.is_live = true;
    return request;
}

static void add_no_op(struct pool *pool, enum mcp_language language, struct request *request)
{
    request->language = mcp_language_names[language];
    if (language == MCP_COMMAND)
        strings_add(pool, &request->command, "true");
    else
        request->code = bytes_of("\n");
}

/* A command leaves the interpreters alone. */
void mcp_settings_add_no_op(struct pool *pool, const struct mcp_settings *settings,
                            struct request *request)
{
    enum mcp_language language = MCP_COMMAND;
    while (language > MCP_PYTHON && !settings->allows[language])
        language--;
    add_no_op(pool, language, request);
}

void mcp_export_nothing(struct request *request)
{
    request->artifacts = (struct artifact_rules){.has_paths = true};
}

static bool try_language(struct pool *pool, struct mcp_settings *settings,
                         enum mcp_language language, bool with_set_up, struct error *err)
{
    const struct request *flags = &settings->flags.request;
    struct request request = mcp_settings_request(pool, settings, flags->session ?: "mcp");
    struct authority authority;
    add_no_op(pool, language, &request);
    if (with_set_up) {
        request.inputs = flags->inputs;
        request.install = flags->install;
    }
    if (!request_complete(pool, &settings->policy, &request, err) ||
        !authority_derive(pool, &settings->policy, &request, &authority, err))
        return false;
    if (settings->policy.levels[request.risk].needs_approval)
        return fail(err, REASON_POLICY,
                    "each call would have the risk %s, which needs a person's approval",
                    risk_names[request.risk]);
    if (authority.tier == TIER_POD && !settings->uses_pods)
        return fail(err, REASON_TIER,
                    "each call would have the risk %s and the tier pod; add --pod",
                    risk_names[request.risk]);
    if (!settings->sample.language) {
        settings->sample = request;
        settings->authority = authority;
    }
    return true;
}

/* A live session in a pod has one image, which its first step chooses. The shell and plain commands
 * take Python's, unless the policy gives them their own. */
static bool shares_sandbox(const struct mcp_settings *settings, enum mcp_language language,
                           enum mcp_language first)
{
    const struct runtime *python =
        policy_runtime(&settings->policy, mcp_language_names[MCP_PYTHON]);
    const enum mcp_language pair[] = {language, first};
    const char *images[LEN(pair)];
    for (size_t i = 0; i < LEN(pair); i++) {
        const struct runtime *own = policy_runtime(&settings->policy, mcp_language_names[pair[i]]);
        images[i] = pair[i] >= MCP_SHELL && !own->has_own_image ? python->image : own->image;
    }
    return !settings->uses_pods || is_same_text(images[0], images[1]);
}

static bool settle_languages(struct pool *pool, struct mcp_settings *settings, struct error *err)
{
    enum mcp_language first = MCP_LANGUAGE_COUNT;
    for (enum mcp_language language = 0; language < MCP_LANGUAGE_COUNT; language++) {
        struct error later;
        settings->allows[language] =
            try_language(pool, settings, language, false, language == 0 ? err : &later);
        if (settings->allows[language]) {
            first = MIN(first, language);
            settings->allows[language] = shares_sandbox(settings, language, first);
        }
    }
    return first < MCP_LANGUAGE_COUNT && try_language(pool, settings, first, true, err);
}

/* The default must not be above what the policy would give in any language. */
static void settle_output(struct mcp_settings *settings)
{
    int64_t *asked = &settings->flags.request.limits.of[LIMIT_OUTPUT];
    int64_t *settled = &settings->sample.limits.of[LIMIT_OUTPUT];
    if (*asked)
        return;
    *asked = MIN(*settled, DEFAULT_OUTPUT_BYTES);
    for (size_t i = 0; i < MCP_LANGUAGE_COUNT; i++) {
        const struct runtime *runtime = policy_runtime(&settings->policy, mcp_language_names[i]);
        const int64_t ceiling = runtime->ceilings.of[LIMIT_OUTPUT];
        *asked = ceiling ? MIN(*asked, ceiling) : *asked;
    }
    *settled = *asked;
}

static bool add_preload(void *settings, struct pool *pool, struct policy *policy, struct error *err)
{
    return policy_add_preload(pool, policy, &((const struct mcp_settings *)settings)->preload,
                              err) ||
           fail_in(err, "--preload");
}

static void report_change(void *settings, const struct policy_change *change)
{
    policy_change_report(((const struct mcp_settings *)settings)->state_path, change);
}

static void take_policy(struct mcp_settings *settings)
{
    pool_free(&settings->policy_hold);
    settings->policy =
        *policy_for_tenant(policy_watch_last(settings->watch, &settings->policy_hold),
                           settings->flags.request.identity.tenant_id);
}

bool mcp_settings_load_policy(struct pool *pool, struct mcp_settings *settings, struct error *err)
{
    const struct policy_hooks hooks = {add_preload, report_change, settings};
    settings->watch = policy_watch_open(pool, settings->policy_path, hooks, err);
    if (settings->watch)
        take_policy(settings);
    return settings->watch != NULL;
}

/* All that follows from the policy. It borrows nothing from an earlier call. */
static bool derive(struct mcp_settings *settings, struct error *err)
{
    struct request *flags = &settings->flags.request;
    struct pool *pool = &settings->pool;
    *pool = (struct pool){0};
    (void)policy_hold(pool, &settings->policy);
    settings->sample = (struct request){0};
    flags->limits.of[LIMIT_OUTPUT] = settings->asked.output_bytes;
    flags->waive = (struct strings){0};
    strings_add_all(pool, &flags->waive, &settings->asked.waive);
    if (!settle_waivers(pool, settings, err) || !settle_languages(pool, settings, err))
        return false;
    settle_output(settings);
    return true;
}

void mcp_settings_follow(struct mcp_settings *settings)
{
    if (!policy_watch_has_newer(settings->watch, &settings->policy))
        return;
    take_policy(settings);
    struct mcp_settings before = *settings;
    const bool is_usable = derive(settings, &(struct error){0});
    pool_free(is_usable ? &before.pool : &settings->pool);
    if (!is_usable)
        *settings = before;
}

bool mcp_settings_settle(struct pool *pool, struct mcp_settings *settings, struct error *err)
{
    settings->max_sessions = settings->max_sessions ?: DEFAULT_MAX_SESSIONS;
    if (!check_combination(settings, err) ||
        !request_flags_load(pool, &settings->flags, &(struct strings){0}, err))
        return false;
    settings->asked.waive = settings->flags.request.waive;
    settings->asked.output_bytes = settings->flags.request.limits.of[LIMIT_OUTPUT];
    if (!derive(settings, err))
        return false;
    if (settings->key_path)
        return private_key_load(settings->key_path, &settings->key, err);
    return !settings->policy.trust.lists_issuers ||
           fail(err, REASON_SIGNATURE, "the policy has trust.issuers, so give a key with --sign");
}

int64_t mcp_settings_text_max(const struct mcp_settings *settings)
{
    return settings->sample.limits.of[LIMIT_OUTPUT];
}

static void pass_on(struct pool *pool, struct strings *argv, const char *option, const char *value)
{
    if (value)
        strings_add(pool, argv, pool_printf(pool, "--%s=%s", option, value));
}

static struct strings sibling(struct pool *pool, const struct mcp_settings *settings,
                              const char *name)
{
    /* Not realpath(3), which fails once an upgrade has replaced this program. */
    char self[PATH_MAX] = "";
    struct strings argv = {0};
    const bool is_known = readlink("/proc/self/exe", self, sizeof self - 1) > 0;
    strings_add(pool, &argv, is_known ? path_join(pool, path_dirname(pool, self), name) : name);
    pass_on(pool, &argv, "policy", settings->policy_path);
    pass_on(pool, &argv, "state-dir", settings->state_path);
    return argv;
}

struct strings mcp_settings_runner(struct pool *pool, const struct mcp_settings *settings)
{
    struct strings argv = sibling(pool, settings, settings->uses_pods ? "sbx-pod" : "sbx-run");
    strings_add(pool, &argv, "--inline-artifacts");
    pass_on(pool, &argv, "warm", "0"); /* a live step takes no warm sandbox */
    pass_on(pool, &argv, "artifacts-dir", settings->for_runner.artifacts_dir);
    pass_on(pool, &argv, "kubeconfig", settings->for_runner.kubeconfig);
    pass_on(pool, &argv, "context", settings->for_runner.context);
    pass_on(pool, &argv, "namespace", settings->for_runner.namespace);
    return argv;
}

struct strings mcp_settings_reaper(struct pool *pool, const struct mcp_settings *settings,
                                   const char *session)
{
    struct strings argv = sibling(pool, settings, "sbx-reap");
    strings_add(pool, &argv, "--quiet");
    pass_on(pool, &argv, "tenant", settings->sample.identity.tenant_id);
    pass_on(pool, &argv, "session", session);
    return argv;
}
