/* sbx-reap: removes what dead runners left and what is past its time, or cancels runs. */
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/options.h"
#include "core/base/text.h"
#include "ops/reap/reap.h"
#include "state/owner.h"
#include "state/waiter.h"

static const char usage[] = "Usage: sbx-reap [OPTION]...\n"
                            "Remove what dead runners left and what has expired, or cancel runs.\n";

static const char examples[] = "  sbx-reap --dry-run --pods\n"
                               "  sbx-reap --cancel exec_01JEXAMPLE\n"
                               "  sbx-reap --cancel-all --tenant web --reason 'leaked key'\n"
                               "  */5 * * * * sbx-reap --quiet --pods\n";

struct printer {
    enum format format;
    bool is_quiet;
    bool is_output_lost;
    bool has_trouble;
    bool has_found; /* more than the queue, which --cancel-all always reports */
};

static void print(void *context, const struct reaped *reaped)
{
    struct printer *printer = context;
    AUTO_BUF struct buf words = {0};
    reaped_add_text(&words, reaped);
    printer->has_found |= strcmp(reaped->thing, "queue") != 0;
    if (outcome_is_trouble(reaped->outcome)) {
        printer->has_trouble = true;
        if (printer->is_quiet || printer->format == FORMAT_JSON)
            tool_say("%s", words.data);
    }
    if (printer->is_quiet || printer->is_output_lost)
        return;

    AUTO_BUF struct buf line = {0};
    if (printer->format == FORMAT_JSON) {
        json_auto_t *doc = reaped_document(reaped);
        doc_add_line(&line, doc);
    } else {
        text_add_escaped(&line, buf_bytes(&words), ESCAPE_LINE_BREAKS);
        buf_add_char(&line, '\n');
    }
    printer->is_output_lost = !tool_print(buf_bytes(&line));
}

static bool is_cancel_usable(const struct reaper *reaper)
{
    const char *reason = reaper->order.reason;
    if (reaper->cancels_all && (reaper->cancel_id || reaper->session || reaper->drops_packages))
        tool_say("--cancel-all does not go with --cancel, --session or --packages");
    else if (reaper->cancels_all && !reaper->tenant_id)
        tool_say("--cancel-all stops one tenant; name it with --tenant");
    else if (reaper->cancels_all &&
             (!is_word(reaper->tenant_id, "_.:@-") || strlen(reaper->tenant_id) >= WAITER_ID_SIZE))
        tool_say("--tenant: \"%.40s\" is not one tenant's id", reaper->tenant_id);
    else if (reason && !reaper->cancels_all && !reaper->cancel_id)
        tool_say("--reason goes with --cancel or --cancel-all");
    else if (reason && strlen(reason) > CANCEL_REASON_MAX)
        tool_say("--reason: it can be at most %d bytes long", CANCEL_REASON_MAX);
    else
        return true;
    return false;
}

static bool is_usable(const struct cli *cli, const struct reaper *reaper)
{
    const struct kube_options *kube = &reaper->kube;
    if (cli->operands.count + cli->after_dashes.count > 0)
        tool_say("no operand is taken; to cancel a run, give --cancel ID");
    else if (reaper->session && reaper->cancel_id)
        tool_say("give --cancel or --session, one after the other");
    else if (reaper->drops_packages && (reaper->session || reaper->cancel_id))
        tool_say("give --packages by itself, or with --tenant");
    else if (!reaper->with_pods && (kube->kubeconfig || kube->context || kube->namespace ||
                                    strings_have(&cli->given, "keep-agents")))
        tool_say("--kubeconfig, --context, --namespace and --keep-agents go with --pods");
    else
        return is_cancel_usable(reaper);
    return false;
}

/* Root loses its environment and its directory as it becomes the owner. */
static bool open_state(struct reaper *reaper, const char *path, struct error *err)
{
    const char *sudo_user = getuid() == 0 ? getenv("SUDO_USER") : NULL;
    if (reaper->cancel_id || reaper->cancels_all)
        reaper->order.user = owner_user_name(reaper->pool, getuid());
    if (sudo_user && *sudo_user)
        reaper->order.sudo_user = pool_printf(reaper->pool, "%.256s", sudo_user);
    const char *policy_path = owner_absolute_path(reaper->pool, reaper->policy_path);
    const char *kubeconfig = owner_absolute_path(reaper->pool, reaper->kube.kubeconfig);
    if (!owner_become(reaper->pool, &path, err))
        return false;
    if (owner_has_become()) {
        reaper->policy_path = policy_path;
        reaper->kube.kubeconfig = kubeconfig;
    }
    return owner_open_state(reaper->pool, path, &reaper->state, err);
}

/* A scheduler may set no variable, yet the state directory and a policy's ~ depend on this one. */
static void default_home(void)
{
    const struct passwd *user = getenv("HOME") ? NULL : getpwuid(geteuid());
    if (user)
        (void)setenv("HOME", user->pw_dir, 0);
}

int main(int argc, char *argv[])
{
    static const struct range span = {UNIT_MILLISECONDS, 0, INT64_C(365) * 24 * 3600 * 1000};
    static struct pool pool;
    struct cli cli = {&pool, usage, examples};
    struct printer printer = {0};
    struct reaper reaper = {&pool, .report = print, .context = &printer, .wait_ms = 30000,
                            .agent_age_ms = 3600000};
    const char *state_path = NULL;
    const struct cli_option options[] = {
        {"cancel", "ID", "stop that execution, and touch nothing else", .is_single = true,
         .text = &reaper.cancel_id},
        {"cancel-all", NULL, "stop all that --tenant runs or has queued",
         .flag = &reaper.cancels_all},
        {"reason", "TEXT", "why you cancel, for the audit log", .is_single = true,
         .text = &reaper.order.reason},
        {"session", "NAME", "destroy that session, and touch nothing else", .is_single = true,
         .text = &reaper.session},
        {"packages", NULL, "empty the package cache, and touch nothing else",
         .flag = &reaper.drops_packages},
        {"tenant", "ID", "touch only what is this tenant's", .is_single = true,
         .text = &reaper.tenant_id},
        {"dry-run", NULL, "list what is due, and change nothing", .flag = &reaper.is_dry_run},
        {"quiet", NULL, "say nothing unless something is wrong", .flag = &printer.is_quiet},
        {"wait", "DURATION", "for a thing to be gone; default: 30s", .quantity = &reaper.wait_ms,
         .range = &span},
        {"pods", NULL, "also reap in the cluster", .flag = &reaper.with_pods},
        {"kubeconfig", "FILE", "default: $KUBECONFIG, then ~/.kube/config",
         .text = &reaper.kube.kubeconfig},
        {"context", "NAME", "default: the kubeconfig's current one", .text = &reaper.kube.context},
        {"namespace", "NAME", "as given to sbx-pod", .text = &reaper.kube.namespace},
        {"keep-agents", "DURATION", "keep unused ConfigMaps this young; default: 1h",
         .quantity = &reaper.agent_age_ms, .range = &span},
        {"policy", "FILE", "default: $SBX_POLICY, then sbx-policy(5)", .text = &reaper.policy_path},
        {"state-dir", "DIR", "default: $SBX_STATE_DIR, then sbx(7)", .text = &state_path},
    };
    tool_start("sbx-reap");
    doc_init();
    cli_add(&cli, options, LEN(options));
    cli_add_format(&cli, &printer.format);
    const enum cli_outcome outcome = cli_parse(&cli, argc, argv);
    if (outcome != CLI_PROCEED || !is_usable(&cli, &reaper))
        return outcome == CLI_ANSWERED ? EXIT_WELL : EXIT_USAGE;
    printer.format = tool_format(printer.format);

    default_home();
    struct error err;
    if (!open_state(&reaper, state_path, &err) || !reap(&reaper, &err)) {
        tool_say("%s", err.message);
        return (int)status_exit_code(reason_status(err.reason), err.reason);
    }
    if (reaper.cancels_all && !printer.has_found && !printer.is_quiet)
        tool_say("nothing of the tenant %s was running or waiting in %s; check both names",
                 reaper.tenant_id, reaper.state.path);
    return printer.has_trouble || printer.is_output_lost ? EXIT_HOST : EXIT_WELL;
}
