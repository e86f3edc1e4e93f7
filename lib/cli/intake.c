#include "cli/intake.h"

#include <string.h>
#include <unistd.h>

#include "cli/policy_changes.h"
#include "cli/unread_input.h"
#include "contract/lint/refusal.h"
#include "contract/result/render.h"
#include "contract/result/result.h"
#include "core/json/source.h"
#include "core/os/cancel.h"
#include "state/audit.h"

void intake_add_options(struct cli *cli, struct intake *intake)
{
    const struct cli_option options[] = {
        {"policy", "FILE", "default: $SBX_POLICY, then sbx-policy(5)",
         .text = &intake->policy_path},
        {"state-dir", "DIR", "where refusals are recorded", .text = &intake->state_path},
    };
    request_flags_add(cli, &intake->flags);
    cli_add(cli, options, LEN(options));
}

bool intake_set_up(struct cli *cli, struct intake *intake, int argc, char *const argv[])
{
    enum cli_outcome outcome = cli_parse(cli, argc, argv);
    if (outcome != CLI_PROCEED) {
        intake->exit_code = outcome == CLI_ANSWERED ? EXIT_WELL : EXIT_USAGE;
        return false;
    }
    struct error err;
    intake->watch = policy_watch_open(&intake->pool, intake->policy_path,
                                      policy_hooks_reporting(&intake->state_path), &err);
    if (intake->watch)
        intake->policy = policy_watch_last(intake->watch, &intake->policy_hold);
    else
        intake_complain(intake, err.message);
    return intake->watch != NULL;
}

void intake_print(struct intake *intake, const struct buf *text, enum exit_code code)
{
    if (text->len > 0 && !intake->is_unheard)
        intake->is_unheard = !tool_print(buf_bytes(text));
    intake->exit_code = MAX(intake->exit_code, intake->is_unheard ? EXIT_HOST : code);
}

void intake_emit(struct intake *intake, json_t *doc, enum exit_code code)
{
    AUTO_BUF struct buf text = {0};
    if (intake->format == FORMAT_TEXT)
        render_document(&text, doc, FORMAT_TEXT);
    else if (intake->format == FORMAT_JSON && !intake->is_unheard)
        intake->is_unheard = !doc_print_line(tool_print, doc);
    intake_print(intake, &text, code);
}

void intake_complain(struct intake *intake, const char *message)
{
    tool_say("%s", message);
    intake->exit_code = MAX(intake->exit_code, EXIT_USAGE);
}

void intake_refuse(struct intake *intake, struct identity identity, const struct error *why,
                   const struct lint_report *lint)
{
    struct result result = result_new(identity);
    result.ending = *why;
    result.policy = intake->policy->stamp;
    result.lint = why->reason == REASON_LINT ? lint : NULL;
    if (intake->format != FORMAT_TEXT)
        tool_say("%s", why->message);

    struct error err;
    json_auto_t *record = result_record(&result, "refusal");
    if ((!intake->state.id &&
         !state_open(&intake->pool, intake->state_path, &intake->state, &err)) ||
        !audit_append(&intake->state, &record, 1, AUDIT_BUFFERED, &err))
        tool_say("the refusal is not in the audit log: %s", err.message);

    json_auto_t *doc = result_document(&result);
    lint_refusal_mark_printed(doc);
    intake_emit(intake, doc, status_exit_code(result_status(&result), why->reason));
}

/* Another try never has less risk than the first, whatever the flags say. */
static bool read_retry(struct submission *submission, const struct request *flags)
{
    struct request *request = &submission->request;
    struct contract old;
    if (doc_is(submission->doc, "result"))
        return fail(&submission->err, REASON_BAD_INPUT,
                    "this is a result, and --retry takes the contract; if the policy has "
                    "retain_contracts, sbx-audit --contract %.128s prints it",
                    doc_text(submission->doc, "execution_id") ?: "ID");
    if (!contract_check_digest(submission->doc, &submission->err) ||
        !contract_open(submission->pool, submission->doc, &old, &submission->err))
        return false;
    *request = contract_retry(&old);
    if (flags->has_dir && request->artifacts.select == SELECT_OUTPUTS) {
        request->artifacts.paths = (struct strings){0}; /* --dir has a default of its own */
        request->artifacts.has_paths = false;
    }
    request_lay_over(submission->pool, request, flags);
    request->effect = MAX(request->effect, old.request.effect);
    request->risk =
        MAX(flags->risk, flags->waive.count > 0 ? contract_unwaived_risk(&old) : old.request.risk);
    if (flags->capabilities.count > 0)
        request->network = 0;
    if (flags->install.count > 0)
        request->packages = 0;
    return true;
}

static bool read_request(struct submission *submission, const struct request *flags)
{
    json_t *doc = submission->doc;
    if (doc_is(doc, "contract"))
        return fail(&submission->err, REASON_BAD_INPUT,
                    "this is a contract already; for a new one, use sbx-contract --retry");
    if (doc && !request_read(submission->pool, doc, &submission->request, &submission->err))
        return false;
    request_lay_over(submission->pool, &submission->request, flags);
    return true;
}

static void answer(struct intake *intake, json_t *doc, const char *place)
{
    AUTO_POOL struct pool pool = {0};
    const struct request *flags = &intake->flags.request;
    struct submission submission = {&pool, doc};
    struct error *err = &submission.err;

    enum exit_code code;
    if (doc_is(doc, "result") && result_exit_code(doc, &code, err) &&
        strcmp(doc_text(doc, "status"), status_names[STATUS_REJECTED]) == 0) {
        intake_emit(intake, doc, code);
        return;
    }
    bool is_read =
        intake->reads_contracts ? read_retry(&submission, flags) : read_request(&submission, flags);
    if (is_read && intake->answer(intake, &submission))
        return;

    if (!is_read) {
        submission.request = (struct request){.identity = identity_salvage(&pool, doc)};
        if (doc_is(doc, "result")) /* that run is over, and this is no part of its story */
            submission.request.identity.execution_id = NULL;
        request_lay_over(&pool, &submission.request, flags);
    }
    if (place && err->reason == REASON_BAD_INPUT)
        error_prefix(err, "%s", place);
    intake_refuse(intake, submission.request.identity, err, &submission.lint);
}

static void answer_command_line(struct intake *intake)
{
    answer(intake, NULL, NULL);
    if (intake->hints_at_stdin && intake->exit_code == EXIT_WELL && !intake->flags.stdin_path &&
        stdin_has_unread_input())
        tool_say(
            "the program will not get what is on standard input; to pass it on, add --stdin -");
}

static void refuse_malformed(struct intake *intake, const struct source_item *item)
{
    AUTO_POOL struct pool pool = {0};
    struct request request = {identity_salvage(&pool, salvage_document(&pool, &item->salvage))};
    request_lay_over(&pool, &request, &intake->flags.request);
    intake_refuse(intake, request.identity, &item->err, NULL);
}

static void answer_stream(struct intake *intake, struct strings paths)
{
    CLEANUP(source_free) struct source source;
    source_init(&source, paths);
    cancel_watch_output(STDOUT_FILENO);
    struct source_item item;
    while (!intake->is_unheard) {
        enum source_event event = source_next(&source, &item);
        json_auto_t *doc = item.doc;
        if (event == SOURCE_END)
            break;
        pool_free(&intake->policy_hold);
        intake->policy = policy_watch_get(intake->watch, &intake->policy_hold);
        if (event == SOURCE_EMPTY)
            intake_complain(intake, item.err.message);
        else if (doc)
            answer(intake, doc, item.place);
        else
            refuse_malformed(intake, &item);
    }
}

void intake_run(const struct cli *cli, struct intake *intake)
{
    struct request_flags *flags = &intake->flags;
    const bool is_retry = intake->reads_contracts;
    struct strings files = {0};
    for (size_t i = 0; !is_retry && i < cli->operands.count; i++)
        if (strcmp(cli->operands.items[i], "-") != 0)
            strings_add(cli->pool, &files, cli->operands.items[i]);
    flags->request.args = cli->after_dashes;

    bool names_stdin = strings_have(&cli->operands, "-");
    bool names_code = files.count > 0 || flags->code || flags->dir || cli->after_dashes.count > 0;
    bool reads_stdin = names_stdin || (is_retry ? cli->operands.count == 0 : !names_code);
    struct error err;
    if (reads_stdin && !names_stdin && isatty(STDIN_FILENO))
        intake_complain(
            intake,
            pool_printf(cli->pool, "name a file, or pipe requests in; see %s --help", tool_name()));
    else if (reads_stdin && flags->stdin_path && strcmp(flags->stdin_path, "-") == 0)
        intake_complain(intake, "--stdin -: standard input already carries the requests");
    else if (!request_flags_load(cli->pool, flags, &files, &err))
        intake_refuse(intake, flags->request.identity, &err, NULL);
    else if (is_retry || reads_stdin)
        answer_stream(intake, is_retry ? cli->operands : (struct strings){0});
    else
        answer_command_line(intake);
}
