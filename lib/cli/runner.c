#include "cli/runner.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/detach.h"
#include "cli/policy_changes.h"
#include "cli/raw.h"
#include "cli/result_file.h"
#include "core/os/cancel.h"
#include "core/os/drain.h"
#include "core/os/fd.h"
#include "run/live/holder.h"
#include "run/pool/warm_pool.h"

enum { WARM_IMPLIED = 2, WARM_MAX = 64 };

void runner_start(const char *name, struct cli *cli, struct runner *runner,
                  const struct cli_option own[], size_t own_count)
{
    static const struct range jobs_range = {UNIT_COUNT, 1, 1024};
    static const struct range warm_range = {UNIT_COUNT, 0, WARM_MAX};
    static const struct range drain_range = {UNIT_MILLISECONDS, 1, INT64_C(30) * 24 * 3600 * 1000};
    static const struct range keep_range = {UNIT_MILLISECONDS, 1, INT64_C(24) * 3600 * 1000};
    const struct cli_option options[] = {
        {"jobs", "N", "run up to N at once; default: 1", 'j', .quantity = &runner->stream.jobs,
         .range = &jobs_range},
        {"keep-order", NULL, "write results in the order of the input",
         .flag = &runner->stream.keeps_order},
        {"warm", "N", "keep N sandboxes ready for the next contracts",
         .quantity = &runner->stream.warm_count, .range = &warm_range},
        {"preload", "MODULE", "have Python import it ahead; implies --warm",
         .list = &runner->preload},
        {"drain", "DURATION", "on SIGTERM, let runs finish for this long",
         .quantity = &runner->drain_ms, .range = &drain_range},
        {"keep-failed", "DURATION", "keep a failed run's files for sbx-attach",
         .quantity = &runner->keep_ms, .range = &keep_range},
        {"raw", NULL, "stream one program's output, and exit as it does", .flag = &runner->is_raw},
        {"result", "FILE", "also save the result there", .text = &runner->result_path},
        {"diff", "FILE", "save the edits to a --dir there, as a patch", .is_single = true,
         .text = &runner->changes.diff_path},
        {"policy", "FILE", "default: $SBX_POLICY, then sbx-policy(5)",
         .text = &runner->policy_path},
        {"state-dir", "DIR", "default: $SBX_STATE_DIR, then sbx(7)", .text = &runner->state_path},
        {"artifacts-dir", "DIR", "keep artifacts there; default: the state directory",
         .text = &runner->artifacts.dir},
        {HOLDER_OPTION, "NAME", NULL, .text = &runner->held_session},
        {"inline-artifacts", NULL, "also put their content in the result",
         .flag = &runner->artifacts.inlines},
    };
    tool_start(name);
    doc_init();
    cli_add(cli, options, LEN(options));
    cli_add_format(cli, &runner->stream.format);
    cli_add(cli, own, own_count);
}

static int failure(const struct runner *runner, const struct error *err)
{
    tool_say("%s", err->message);
    return runner->is_raw ? RAW_EXIT_SBX
                          : (int)status_exit_code(reason_status(err->reason), err->reason);
}

static bool check_options(const struct runner *runner, struct error *err)
{
    if (runner->is_raw &&
        (runner->forwards || runner->stream.jobs > 1 || runner->stream.format == FORMAT_JSON))
        return fail(err, REASON_BAD_INPUT,
                    "--raw runs one contract and writes only its output, so it does not go with "
                    "-j, --forward or --format json");
    return true;
}

static bool has_preload(const struct policy *policy)
{
    for (size_t i = 0; i < policy->runtimes.count; i++)
        if (policy->runtimes.items[i].preload.count > 0)
            return true;
    return false;
}

/* --raw runs one contract, which gains nothing from what the policy would have ready. */
static bool settle_warm(const struct cli *cli, struct runner *runner, struct error *err)
{
    int64_t *count = &runner->stream.warm_count;
    const bool has_count = strings_have(&cli->given, "warm");
    runner->asks_for_warm = *count > 0 || runner->preload.count > 0;
    if (has_count && *count == 0 && runner->preload.count > 0)
        return fail(err, REASON_BAD_INPUT,
                    "--preload needs warm sandboxes, and --warm 0 keeps none");
    if (!has_count && has_preload(runner->policy) && (runner->asks_for_warm || !runner->is_raw))
        *count = MIN(MAX(runner->stream.jobs, WARM_IMPLIED), WARM_MAX);
    return true;
}

static bool add_preload(void *runner, struct pool *pool, struct policy *policy, struct error *err)
{
    return policy_add_preload(pool, policy, &((const struct runner *)runner)->preload, err) ||
           fail_in(err, "--preload");
}

static void take_change(void *runner_pointer, const struct policy_change *change)
{
    const struct runner *runner = runner_pointer;
    if (runner->backend->warm_pool)
        warm_pool_follow(runner->backend->warm_pool, change->policy);
    policy_change_report(runner->state_path, change);
}

static bool load_policy(const struct cli *cli, struct runner *runner, struct error *err)
{
    const struct policy_hooks hooks = {add_preload, take_change, runner};
    runner->watch = runner->held_session
                        ? holder_detach(cli->pool, &runner->holder_setup, err)
                        : policy_watch_open(cli->pool, runner->policy_path, hooks, err);
    if (!runner->watch)
        return false;
    runner->policy = policy_watch_last(runner->watch, cli->pool);
    return runner->held_session || settle_warm(cli, runner, err);
}

bool runner_set_up(struct cli *cli, struct runner *runner, int argc, char *const argv[],
                   int *exit_code)
{
    enum cli_outcome outcome = cli_parse(cli, argc, argv);
    if (outcome != CLI_PROCEED) {
        *exit_code = outcome == CLI_ANSWERED ? EXIT_WELL
                     : runner->is_raw        ? RAW_EXIT_SBX
                                             : EXIT_USAGE;
        return false;
    }
    strings_add_all(cli->pool, &cli->operands, &cli->after_dashes);
    /* Without -j a caller may pair results with contracts by their order. */
    runner->stream.keeps_order |= !runner->stream.jobs;
    runner->stream.jobs = MAX(runner->stream.jobs, 1);

    struct error err;
    if (!check_options(runner, &err) || !load_policy(cli, runner, &err)) {
        *exit_code = failure(runner, &err);
        return false;
    }
    if (!runner->is_raw)
        runner->stream.format = tool_format(runner->stream.format);
    return true;
}

static bool check_operands(const struct runner *runner, const struct strings *operands,
                           struct error *err)
{
    if (operands->count == 0 && isatty(STDIN_FILENO))
        return fail(err, REASON_BAD_INPUT, "pipe contracts in, as in: sbx-contract main.py | %s",
                    tool_name());
    struct stat result;
    struct stat input;
    if (!runner->result_path || stat(runner->result_path, &result) != 0 || !S_ISREG(result.st_mode))
        return true;
    for (size_t i = 0; i <= operands->count; i++) {
        int status =
            i < operands->count ? stat(operands->items[i], &input) : fstat(STDIN_FILENO, &input);
        if (status == 0 && stat_is_same_file(&input, &result))
            return fail(err, REASON_BAD_INPUT, "--result: %s is also the input, and would be lost",
                        runner->result_path);
    }
    return true;
}

/* Fails only for a module that cannot be imported. Without a pool, contracts start cold. */
static bool open_warm_pool(struct pool *pool, const struct runner *runner, struct backend *backend,
                           const struct state *state, struct error *err)
{
    const bool awaits_imports = policy_runtime(runner->policy, "python")->preload.count > 0;
    const struct warm_pool_options options = {backend, state, (size_t)runner->stream.warm_count,
                                              tool_say, awaits_imports};
    struct warm_pool *warm = warm_pool_open(pool, &options);
    if (!awaits_imports || warm_pool_await(warm, NULL, err) ||
        err->reason != REASON_RUNTIME_MISSING)
        return true;
    warm_pool_close(warm);
    return fail_in(err, "cannot preload");
}

/* The caller has all of its results by now, and need not wait with the runner. */
static void outlast_kept(struct keeper *keeper, const struct detachment *detachment,
                         struct backend *backend, int result_fd, int exit_code)
{
    if (!keeper_is_busy(keeper))
        return;
    if (backend->warm_pool)
        warm_pool_empty(backend->warm_pool);
    if (!cancel_cause() && !drain_has_begun())
        detach(detachment, result_fd, exit_code);
    keeper_wait(keeper);
}

int runner_run(struct cli *cli, struct runner *runner, struct backend *backend)
{
    if (runner->held_session) {
        holder_serve(cli->pool, &runner->holder_setup, backend, runner->watch, runner->state_path);
        return EXIT_WELL;
    }
    struct error err;
    int *result_fd = &runner->stream.result_fd;
    struct change_options changes;
    *result_fd = -1;
    struct keeper keeper = {runner->keep_ms, PTHREAD_MUTEX_INITIALIZER};
    struct detachment detachment = {-1};
    if (!check_operands(runner, &cli->operands, &err) ||
        (runner->keep_ms && !detach_prepare(cli->pool, &detachment, &err)) ||
        (runner->result_path &&
         !result_file_open(cli->pool, runner->result_path, result_fd, &err)) ||
        !change_flags_open(cli->pool, &runner->changes, &cli->operands, *result_fd, &changes,
                           &err) ||
        !cancel_install(STDOUT_FILENO, &err) ||
        (runner->drain_ms && !drain_install(runner->drain_ms, &err)))
        return failure(runner, &err);

    struct lifecycle lifecycle = {backend,
                                  runner->policy,
                                  .forwards = runner->forwards,
                                  .keeper = runner->keep_ms ? &keeper : NULL,
                                  .relay = RELAY_NONE,
                                  .artifacts = runner->artifacts,
                                  .changes = changes,
                                  .holder_options = runner->holder_options,
                                  .watch = runner->watch};
    lifecycle.relay.escapes = runner->is_raw && runner->stream.format == FORMAT_TEXT;
    /* Without a state directory nothing runs, but every contract still gets its result. */
    if (!state_open(cli->pool, runner->state_path, &lifecycle.state, &err))
        lifecycle.state_err = err;
    else if (runner->stream.warm_count > 0 && !backend->describe &&
             !open_warm_pool(cli->pool, runner, backend, &lifecycle.state, &err))
        return failure(runner, &err);

    struct policy_poller poller = {0};
    runner->backend = backend;
    if (!runner->is_raw && (runner->policy->path || backend->warm_pool))
        policy_poller_start(&poller, runner->watch);
    CLEANUP(source_free) struct source source;
    source_init(&source, cli->operands);
    const int exit_code = runner->is_raw
                              ? raw_answer_one(lifecycle, &source, *result_fd)
                              : (int)workers_answer_all(&lifecycle, &source, &runner->stream);
    stoppable_thread_stop(&poller.thread);
    outlast_kept(&keeper, &detachment, backend, *result_fd, exit_code);
    if (backend->warm_pool)
        warm_pool_close(backend->warm_pool);
    return exit_code;
}

int runner_check(const struct runner *runner, struct backend *backend, backend_check *check)
{
    AUTO_BUF struct buf report = {0};
    const bool ok = check(backend, runner->state_path, runner->stream.format, &report);
    return tool_print(buf_bytes(&report)) && ok ? EXIT_WELL : EXIT_HOST;
}
