/* sbx-attach: looks into a run, through its runner. */
#include <signal.h>
#include <unistd.h>

#include "cli/attach/client.h"
#include "cli/attach/target.h"
#include "cli/options.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "state/owner.h"

static const char usage[] =
    "Usage: sbx-attach [OPTION]... ID [-- COMMAND [ARGUMENT]...]\n"
    "       sbx-attach [OPTION]... --session NAME [-- COMMAND [ARGUMENT]...]\n"
    "Follow a run's output, run a command beside its program, or get one of its files.\n";

static const char examples[] = "  sbx-attach exec_01JEXAMPLE\n"
                               "  sbx-attach exec_01JEXAMPLE -- ps ax\n"
                               "  sbx-attach exec_01JEXAMPLE --get out/log.txt > log.txt\n"
                               "  sbx-attach --session q1 -- sh\n";

static bool plan(const struct cli *cli, const char *path, struct target *target,
                 struct attach_request *request, struct error *err)
{
    const size_t wanted = target->session ? 0 : 1;
    if (cli->operands.count > wanted)
        return fail(err, REASON_BAD_INPUT, "%s, and a command goes after --",
                    target->session ? "--session takes the place of an id"
                                    : "only one id is taken");
    if (cli->operands.count < wanted)
        return fail(err, REASON_BAD_INPUT,
                    "give the id of a run, which sbx-audit --active lists, or --session NAME");
    if (path && cli->after_dashes.count > 0)
        return fail(err, REASON_BAD_INPUT, "give --get or a command, one after the other");
    if (path && !*path)
        return fail(err, REASON_BAD_INPUT, "--get: the path is empty");
    target->execution_id = wanted ? cli->operands.items[0] : NULL;
    *request = (struct attach_request){
        ACTION_FOLLOW, owner_user_name(cli->pool, owner_caller_uid()), cli->after_dashes};
    if (path)
        strings_add(cli->pool, &request->words, path);
    if (request->words.count > 0)
        request->action = path ? ACTION_GET : ACTION_COMMAND;
    client_plan_terminal(request);
    request->term = pool_strdup(cli->pool, request->term); /* owner_become clears the environment */

    AUTO_BUF struct buf packet = {0};
    attach_request_encode(request, &packet);
    return packet.len <= PACKET_PAYLOAD_MAX ||
           fail(err, REASON_BAD_INPUT, "the command is longer than 16Ki; pipe a script into -- sh");
}

/* A run can end, or pass to its keeper, at any moment, and a session's step can begin or end. So
 * what was not answered is looked for again. */
static bool attach(struct pool *pool, const struct state *state, const struct target *wanted,
                   const struct attach_request *request, int *exit_code, struct error *err)
{
    enum { TRIES_MAX = 100 };
    struct target target = *wanted;
    for (int i = 0; i < TRIES_MAX && !cancel_cause(); i++) {
        struct run_entry run;
        const bool is_step = target.execution_id != wanted->execution_id;
        const bool is_found = target_find(pool, state, &target, &run, err);
        target = *wanted;
        if (!is_found && is_step)
            continue;
        if (!is_found)
            return false;
        *err = (struct error){0};
        AUTO_FD int control = target_connect(&run, err);
        if (err->reason != REASON_NONE)
            return false;
        const struct attach_outcome outcome =
            control < 0 ? (struct attach_outcome){0} : client_run(pool, control, request);
        *exit_code = outcome.exit_code;
        if (outcome.step_id)
            target = (struct target){outcome.step_id, .tenant_id = run.tenant_id};
        else if (outcome.is_answered)
            return true;
    }
    return cancel_cause() || fail(err, REASON_RUNNER_LOST, "the runner does not take the request");
}

int main(int argc, char *argv[])
{
    static struct pool pool;
    struct cli cli = {&pool, usage, examples};
    struct target target = {0};
    const char *path = NULL;
    const char *state_path = NULL;
    const struct cli_option options[] = {
        {"get", "PATH", "inspect that file, and write it to stdout", .is_single = true,
         .text = &path},
        {"session", "NAME", "attach to that live session", .is_single = true,
         .text = &target.session},
        {"tenant", "ID", "whose it is, if several have that id or name", .is_single = true,
         .text = &target.tenant_id},
        {"state-dir", "DIR", "default: $SBX_STATE_DIR, then sbx(7)", .text = &state_path},
    };
    tool_start("sbx-attach");
    doc_init();
    cli_add(&cli, options, LEN(options));
    const enum cli_outcome outcome = cli_parse(&cli, argc, argv);
    if (outcome != CLI_PROCEED)
        return outcome == CLI_ANSWERED ? EXIT_WELL : ATTACH_EXIT_SBX;

    struct attach_request request;
    struct state state;
    struct error err;
    int exit_code = ATTACH_EXIT_SBX;
    if (!plan(&cli, path, &target, &request, &err) || !owner_become(&pool, &state_path, &err) ||
        !owner_open_state(&pool, state_path, &state, &err) ||
        !cancel_install(STDOUT_FILENO, &err) ||
        !attach(&pool, &state, &target, &request, &exit_code, &err)) {
        tool_say("%s", err.message);
        return ATTACH_EXIT_SBX;
    }
    const int cause = cancel_cause();
    return cause ? ATTACH_EXIT_SIGNAL + (cause > 0 ? cause : SIGPIPE) : exit_code;
}
