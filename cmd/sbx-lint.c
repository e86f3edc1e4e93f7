/* sbx-lint: files or requests in, findings out. */
#include "cli/lint_scan.h"
#include "contract/request/manifest.h"
#include "contract/seal/lint.h"
#include "core/base/text.h"

static const char usage[] = "Usage: sbx-lint [OPTION]... FILE... [-- ARG...]\n"
                            "       sbx-lint [OPTION]... [-] < REQUESTS\n"
                            "       sbx-lint [OPTION]... --scan PATH...\n"
                            "       sbx-lint --list-rules\n"
                            "Find what code would be refused for, without running it.\n";

static const char examples[] = "  sbx-lint main.py | sbx-contract | sbx-run\n"
                               "  sbx-lint --capability http.read:weather forecast.py\n"
                               "  sbx-lint --scan --format sarif src > findings.sarif\n";

struct linter {
    struct intake intake;
    struct printer printer;
    bool scans;
    bool lists_rules;
};

static void add_options(struct cli *cli, struct linter *linter)
{
    static const char *const formats[] = {[FORMAT_JSON] = "json",
                                          [FORMAT_TEXT] = "text",
                                          [FORMAT_SARIF] = "sarif",
                                          [FORMAT_GITHUB] = "github"};
    const struct cli_option options[] = {
        {"scan", NULL, "check each file on its own, also in directories", .flag = &linter->scans},
        {"list-rules", NULL, "show every rule", .flag = &linter->lists_rules},
        {"format", "json|text|sarif|github", "default: text on a terminal, else JSON",
         .choice = &linter->intake.format, .choices = NAMES(formats)},
    };
    intake_add_options(cli, &linter->intake);
    cli_add(cli, options, LEN(options));
}

/* An option that would change nothing is refused, not ignored. */
static const char *misuse(const struct cli *cli, const struct linter *linter)
{
    static const char *const for_scan[] = {"scan",  "format",  "policy",  "capability", "language",
                                           "waive", "include", "exclude", "tenant"};
    static const char *const for_rules[] = {"list-rules", "format", "policy"};
    if (!linter->scans && !linter->lists_rules)
        return NULL;
    const struct names fitting = linter->scans ? NAMES(for_scan) : NAMES(for_rules);
    for (size_t i = 0; i < cli->given.count; i++)
        if (name_index(fitting.items, fitting.count, cli->given.items[i]) < 0)
            return pool_printf(cli->pool, "--%s does not go with --%s", cli->given.items[i],
                               fitting.items[0]);
    bool has_operands = cli->operands.count + cli->after_dashes.count > 0;
    if (linter->scans)
        return has_operands ? NULL : "--scan needs a file or a directory";
    return has_operands || linter->intake.format > FORMAT_TEXT
               ? "--list-rules takes no operand, and writes json or text"
               : NULL;
}

/* A later tool may add a session or files, so inline code stays without a name. */
static json_t *document_with_inline_code(struct pool *pool, struct request request,
                                         struct bytes code)
{
    manifest_remove(pool, &request.files, &(struct files){&(struct file){request.entrypoint}, 1});
    request.entrypoint = NULL;
    json_t *doc = request_document(&request);
    put(doc, "code", json_stringn(code.data, code.len));
    return doc;
}

static bool answer(struct intake *intake, struct submission *submission)
{
    struct linter *linter = intake->context;
    struct request *request = &submission->request;
    const struct identity given = request->identity;
    const struct bytes code = request->code;
    const bool is_inline = code.data && !request->entrypoint && utf8_is_valid(code);
    const struct policy *policy = policy_for_tenant(intake->policy, given.tenant_id);
    if (!request_complete(submission->pool, policy, request, &submission->err) ||
        !waivers_check(policy, &request->waive, &submission->err) ||
        !request_lint(submission->pool, policy, request, &submission->lint, &submission->err))
        return false;
    request->identity = given; /* the defaults are for sbx-contract to choose */

    AUTO_BUF struct buf text = {0};
    printer_add(&linter->printer, &text, &submission->lint, &request->waive);
    if (intake->format == FORMAT_JSON) {
        json_auto_t *doc = is_inline ? document_with_inline_code(submission->pool, *request, code)
                                     : request_document(request);
        report_put(put_object(doc, "lint"), &submission->lint);
        doc_add_line(&text, doc);
    }
    bool is_blocked = report_first_blocking(&submission->lint, &request->waive);
    intake_print(intake, &text, is_blocked ? EXIT_CODE_FAILED : EXIT_WELL);
    return true;
}

static void check_all(struct cli *cli, struct linter *linter)
{
    struct intake *intake = &linter->intake;
    AUTO_BUF struct buf head = {0};
    AUTO_BUF struct buf tail = {0};
    linter->printer.format = intake->format;
    printer_begin(&linter->printer, &head);
    intake_print(intake, &head, EXIT_WELL);
    if (linter->scans) {
        strings_add_all(cli->pool, &cli->operands, &cli->after_dashes);
        scan_paths(intake, &linter->printer, &cli->operands);
    } else {
        intake_run(cli, intake);
    }
    printer_end(&linter->printer, &tail, intake->exit_code <= EXIT_CODE_FAILED);
    intake_print(intake, &tail, EXIT_WELL);
}

int main(int argc, char *argv[])
{
    static struct linter linter = {.intake = {.answer = answer, .context = &linter}};
    struct intake *intake = &linter.intake;
    struct cli cli = {&intake->pool, usage, examples};
    tool_start("sbx-lint");
    doc_init();
    add_options(&cli, &linter);
    if (!intake_set_up(&cli, intake, argc, argv))
        return (int)intake->exit_code;

    intake->format = tool_format(intake->format);
    const char *complaint = misuse(&cli, &linter);
    if (complaint) {
        intake_complain(intake, complaint);
    } else if (linter.lists_rules) {
        AUTO_BUF struct buf text = {0};
        print_rules(&text, intake->format);
        intake_print(intake, &text, EXIT_WELL);
    } else {
        check_all(&cli, &linter);
    }
    return (int)intake->exit_code;
}
