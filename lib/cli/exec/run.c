#include "cli/exec/run.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/local/local.h"
#include "cli/exec/network_denials.h"
#include "cli/exec/report.h"
#include "cli/raw.h"
#include "cli/result_file.h"
#include "core/base/path.h"
#include "core/os/cancel.h"
#include "run/supervise/foreground.h"
#include "state/audit.h"

static json_t *seal(struct pool *pool, struct exec_settings *settings, struct error *err)
{
    struct private_key key;
    if (settings->key_path && !private_key_load(settings->key_path, &key, err))
        return NULL;
    struct lint_report lint = {0};
    json_t *contract = contract_seal(pool, &settings->policy, &settings->flags.request,
                                     &(struct seal_terms){0}, &lint, err);
    return contract && (!settings->key_path || gate_sign(contract, &key, err)) ? contract : NULL;
}

static int refuse(const struct lifecycle *lifecycle, const struct exec_settings *settings,
                  const struct error *why, int result_fd)
{
    struct result result = result_new(settings->flags.request.identity);
    result.ending = *why;
    result.policy = settings->policy.stamp;
    tool_say("%s", why->message);

    struct error err = lifecycle->state_err;
    json_auto_t *record = result_record(&result, "refusal");
    if (err.reason != REASON_NONE ||
        !audit_append(&lifecycle->state, &record, 1, AUDIT_BUFFERED, &err))
        tool_say("the refusal is not in the audit log: %s", err.message);
    json_auto_t *doc = result_document(&result);
    (void)!result_file_add(result_fd, doc);
    return RAW_EXIT_SBX;
}

/* An earlier run may have made a link there, to have one of the user's files overwritten. */
static bool check_output(struct pool *pool, const struct exec_settings *settings,
                         const char *option, const char *path, struct error *err)
{
    const char *given = settings->workdir ?: settings->flags.dir;
    struct stat info;
    if (!given || !path || lstat(path, &info) != 0 || !S_ISLNK(info.st_mode))
        return true;
    const char *top = path_resolve(pool, given),
               *dir = path_resolve(pool, path_dirname(pool, path));
    return !top || !dir || !path_beneath(dir, top) ||
           fail(err, REASON_BAD_INPUT,
                "%s: %s is a link, in a directory that is not trusted; remove it, or name its "
                "target",
                option, path);
}

static bool prepare_changes(struct pool *pool, const struct exec_settings *settings, int result_fd,
                            struct lifecycle *lifecycle, struct error *err)
{
    if (settings->changes.applies && !settings->workdir)
        return fail(err, REASON_BAD_INPUT, "--apply needs --workdir; with --dir, use --diff");
    if (settings->changes.diff_path && !settings->workdir && !settings->flags.dir)
        return fail(err, REASON_BAD_INPUT, "--diff needs --workdir or --dir");
    return check_output(pool, settings, "--diff", settings->changes.diff_path, err) &&
           change_flags_open(pool, &settings->changes, &(struct strings){0}, result_fd,
                             &lifecycle->changes, err) &&
           (!settings->workdir || !lifecycle->state.id ||
            interrupted_applies_recover(&lifecycle->state, settings->workdir, err));
}

int exec_run(struct pool *pool, struct exec_settings *settings, bool *was_interrupted)
{
    struct error err;
    int result_fd = -1;
    if (!check_output(pool, settings, "--result", settings->result_path, &err) ||
        (settings->result_path &&
         !result_file_open(pool, settings->result_path, &result_fd, &err)) ||
        !cancel_install(STDOUT_FILENO, &err)) {
        tool_say("%s", err.message);
        return RAW_EXIT_SBX;
    }
    struct lifecycle lifecycle = {
        .policy = &settings->policy, .watch = settings->watch, .artifacts = settings->artifacts};
    struct foreground foreground;
    foreground_plan(&foreground, &lifecycle.relay);
    if (!state_open(pool, settings->state_path, &lifecycle.state, &err))
        lifecycle.state_err = err;
    json_t *contract = prepare_changes(pool, settings, result_fd, &lifecycle, &err)
                           ? seal(pool, settings, &err)
                           : NULL;
    if (!contract)
        return refuse(&lifecycle, settings, &err, result_fd);

    CLEANUP(local_close) struct local_backend backend;
    local_open(&backend, pool, &settings->policy,
               settings->cgroup && *settings->cgroup ? settings->cgroup : NULL);
    lifecycle.backend = &backend.base;
    backend.command = settings->flags.request.command.items[0];
    json_auto_t *result = NULL;
    struct network_denials denials;
    network_denials_begin(&denials, &settings->policy);
    const int exit_code =
        raw_answer(lifecycle, &(struct source_item){json_incref(contract)}, result_fd, &result);
    network_denials_end(&denials);
    *was_interrupted = json_integer_value(json_object_get(result, "signal")) == SIGINT;
    return exec_report(settings, result, exit_code);
}
