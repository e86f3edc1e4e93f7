/* sbx-approve: contracts in, and out again with a person's approval. */
#include <unistd.h>

#include "cli/options.h"
#include "cli/policy_changes.h"
#include "contract/approval/approver.h"
#include "contract/result/render.h"
#include "core/os/cancel.h"

static const char usage[] =
    "Usage: sbx-approve --key KEY [OPTION]... [CONTRACT]...\n"
    "Show each contract that needs an approval, and sign it if the answer is yes.\n";

static const char examples[] =
    "  sbx-contract --effect irreversible --sign ci.pem drop.py |\n"
    "      sbx-approve --key me.pem | sbx-pod\n"
    "  sbx-approve --key me.pem --for \"$RUNNERS_STATE_ID\" asked.json >approved.json\n";

struct paths {
    const char *key;
    const char *policy;
    const char *state;
};

static bool set_up(const struct cli *cli, struct paths *paths, struct approver *approver,
                   struct error *err)
{
    const char *id = approver->state_id;
    if (!paths->key)
        return fail(err, REASON_BAD_INPUT, "name your private key with --key");
    if (id && !state_id_is_valid(id))
        return fail(err, REASON_BAD_INPUT,
                    "--for: expected a state directory's id, which is in its state.json");
    if (cli->operands.count == 0 && isatty(STDIN_FILENO))
        return fail(err, REASON_BAD_INPUT, "name a file of contracts, or pipe them in");
    if (!private_key_load(paths->key, &approver->key, err))
        return false;
    approver->watch =
        policy_watch_open(cli->pool, paths->policy, policy_hooks_reporting(&paths->state), err);
    if (!approver->watch || !state_open(cli->pool, paths->state, &approver->state, err))
        return false;
    approver->state_id = id ? id : approver->state.id;
    return true;
}

static enum exit_code answer_all(const struct approver *approver, struct strings operands,
                                 enum format format)
{
    CLEANUP(source_free) struct source source;
    source_init(&source, operands);
    cancel_watch_output(STDOUT_FILENO);
    enum exit_code code = EXIT_WELL;
    struct source_item item;
    for (enum source_event event; (event = source_next(&source, &item)) != SOURCE_END;) {
        if (event == SOURCE_EMPTY) {
            tool_say("%s", item.err.message);
            code = MAX(code, EXIT_USAGE);
            continue;
        }
        AUTO_POOL struct pool pool = {0};
        AUTO_BUF struct buf text = {0};
        const struct approval_decision decision = approver_answer(approver, &pool, &item);
        if (decision.doc != item.doc && format == FORMAT_JSON)
            tool_say("%s", doc_text(decision.doc, "message"));
        if (decision.aside.reason != REASON_NONE)
            tool_say("%s", decision.aside.message);
        render_document(&text, decision.doc, format);
        if (!tool_print(buf_bytes(&text)))
            return EXIT_HOST;
        code = MAX(code, decision.exit_code);
    }
    return code;
}

int main(int argc, char *argv[])
{
    static struct pool pool;
    static struct approver approver;
    struct cli cli = {&pool, usage, examples};
    struct paths paths = {0};
    enum format format = FORMAT_AUTO;
    const struct cli_option options[] = {
        {"key", "KEY", "your Ed25519 private key", .is_single = true, .text = &paths.key},
        {"for", "ID", "the state directory where it may run; default: your own", .is_single = true,
         .text = &approver.state_id},
        {"yes", NULL, "approve without showing or asking", .flag = &approver.has_decided},
        {"policy", "FILE", "default: $SBX_POLICY, then sbx-policy(5)", .text = &paths.policy},
        {"state-dir", "DIR", "where decisions are recorded", .text = &paths.state},
    };
    tool_start("sbx-approve");
    doc_init();
    cli_add(&cli, options, LEN(options));
    cli_add_format(&cli, &format);
    const enum cli_outcome outcome = cli_parse(&cli, argc, argv);
    if (outcome != CLI_PROCEED)
        return outcome == CLI_ANSWERED ? EXIT_WELL : EXIT_USAGE;
    strings_add_all(&pool, &cli.operands, &cli.after_dashes);

    struct error err;
    if (set_up(&cli, &paths, &approver, &err))
        return (int)answer_all(&approver, cli.operands, tool_format(format));
    tool_say("%s", err.message);
    return (int)status_exit_code(reason_status(err.reason), err.reason);
}
