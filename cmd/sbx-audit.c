/* sbx-audit: lists, shows and verifies the audit records in a state directory. */
#include <inttypes.h>
#include <unistd.h>

#include "cli/options.h"
#include "core/base/clock.h"
#include "core/base/wrap.h"
#include "core/os/cancel.h"
#include "ops/audit/query.h"
#include "ops/audit/retained.h"
#include "ops/audit/verify.h"
#include "ops/audit/view.h"

static const char usage[] =
    "Usage: sbx-audit [--active | --alerts | --output | --sessions] [OPTION]...\n"
    "       sbx-audit --contract ID [--tenant ID]\n"
    "       sbx-audit --metrics | --head | --verify [HEAD]\n"
    "Show what ran, with what authority, and that the log is whole.\n";

static const char examples[] = "  sbx-audit --active\n"
                               "  sbx-audit --tenant tenant-17 --since 2h --status killed\n"
                               "  sbx-audit --alerts --follow --since 1m\n"
                               "  head=$(sbx-audit --head); sbx-audit --verify \"$head\"\n";

static bool choose_kind(const bool is_given[QUERY_KIND_COUNT], enum query_kind *out,
                        struct error *err)
{
    for (enum query_kind kind = 0; kind < QUERY_KIND_COUNT; kind++) {
        if (is_given[kind] && *out != QUERY_RECORDS)
            return fail(err, REASON_BAD_INPUT,
                        "give only one of --active, --alerts, --output, --sessions, --metrics, "
                        "--head and --verify");
        if (is_given[kind])
            *out = kind;
    }
    return true;
}

static bool check_options(const struct cli *cli, const struct query *query, struct error *err)
{
    const enum query_kind kind = query->kind;
    const bool is_whole = kind == QUERY_METRICS || kind == QUERY_HEAD || kind == QUERY_VERIFY;
    if (cli->operands.count > (kind == QUERY_VERIFY) || cli->after_dashes.count > 0)
        return fail(err, REASON_BAD_INPUT,
                    "only --verify takes an operand, one head; name an execution with --id");
    if (is_whole && (query->execution_id || query->tenant_id || query->since_ms || query->follows))
        return fail(err, REASON_BAD_INPUT,
                    "--metrics, --head and --verify cover the whole log, so they take no filter "
                    "and no --follow");
    if (query->status && kind != QUERY_RECORDS)
        return fail(err, REASON_BAD_INPUT, "--status goes only with a list of records");
    if ((kind == QUERY_METRICS || kind == QUERY_HEAD) && query->format)
        return fail(err, REASON_BAD_INPUT, "--metrics and --head have only one format");
    if ((kind == QUERY_ACTIVE || kind == QUERY_SESSIONS) && query->follows)
        return fail(err, REASON_BAD_INPUT, "%s shows this moment, so it takes no --follow",
                    kind == QUERY_ACTIVE ? "--active" : "--sessions");
    return true;
}

static bool parse_since(struct pool *pool, const char *text, int64_t *since_ms, struct error *err)
{
    static const struct range age = {UNIT_MILLISECONDS, 0, DOC_INTEGER_MAX};
    int64_t age_ms;
    if (quantity_parse(text, &age, AS_FLAG, &age_ms, err))
        *since_ms = MAX(unix_ms() - age_ms, 1);
    else if (!timestamp_parse(text, since_ms) &&
             !timestamp_parse(pool_printf(pool, "%sT00:00:00Z", text), since_ms))
        return fail(err, REASON_BAD_INPUT,
                    "--since: expected an age such as 2h, or a UTC time such as 2026-01-31 or "
                    "2026-01-31T12:00:00Z");
    return true;
}

static int failure(const struct error *err)
{
    tool_say("%s", err->message);
    return (int)status_exit_code(reason_status(err->reason), err->reason);
}

static int print_head(const struct state *state)
{
    struct audit_link head;
    struct error err;
    if (!audit_read_head(state, &head, &err))
        return failure(&err);
    AUTO_BUF struct buf text = {0};
    head_add(&text, &head);
    buf_add_char(&text, '\n');
    return tool_print(buf_bytes(&text)) ? EXIT_WELL : EXIT_HOST;
}

static int verify(const struct cli *cli, const struct query *query)
{
    struct audit_link kept;
    struct error err;
    const bool has_head = cli->operands.count > 0;
    if (has_head && !head_parse(cli->operands.items[0], &kept, &err))
        return failure(&err);
    const json_t *doc = verify_log(cli->pool, query->state, has_head ? &kept : NULL, &err);
    if (!doc)
        return failure(&err);
    AUTO_BUF struct buf text = {0};
    (query->format == FORMAT_JSON ? doc_add_line : view_add_verification)(&text, doc);
    if (!tool_print(buf_bytes(&text)))
        return EXIT_HOST;
    return json_is_true(json_object_get(doc, "ok")) ? EXIT_WELL : EXIT_CODE_FAILED;
}

static int print_contract(const struct cli *cli, const struct query *query, const char *id)
{
    struct strings others = {0};
    struct error err;
    if (query->kind != QUERY_RECORDS || query->execution_id || query->since_ms || query->status ||
        query->follows || query->format == FORMAT_TEXT) {
        tool_say("--contract prints one contract as JSON, and takes no filter but --tenant");
        return EXIT_USAGE;
    }
    const json_t *contract =
        retained_contract_read(cli->pool, query->state, query->tenant_id, id, &others, &err);
    if (!contract)
        return failure(&err);
    for (size_t i = 0; i < others.count; i++)
        tool_say("this is the latest contract with that id; an earlier one is %s", others.items[i]);
    return doc_print_line(tool_print, contract) ? EXIT_WELL : EXIT_HOST;
}

static int list(struct query *query)
{
    struct error err;
    if ((query->follows && !cancel_install(STDOUT_FILENO, &err)) || !query_answer(query, &err))
        return failure(&err);
    if (query->damaged_lines > 0)
        tool_say("left out %" PRId64 " damaged lines; --verify says where they are",
                 query->damaged_lines);
    if (query->is_output_lost)
        return EXIT_HOST;
    if (query->answers > 0 || !query->execution_id || query->follows ||
        (query->kind != QUERY_RECORDS && query->kind != QUERY_OUTPUT))
        return EXIT_WELL;
    tool_say("%s has no %s of %s", query->state->path,
             query->kind == QUERY_OUTPUT ? "output, under the policy's retain_output,"
                                         : "such record",
             query->execution_id);
    return EXIT_USAGE;
}

int main(int argc, char *argv[])
{
    static struct pool pool;
    struct cli cli = {&pool, usage, examples};
    struct state state;
    struct query query = {&state, .print = tool_print};
    bool is_given[QUERY_KIND_COUNT] = {0};
    const char *since = NULL;
    const char *contract_id = NULL;
    const char *state_path = NULL;
    unsigned status = STATUS_COUNT;
    const struct cli_option options[] = {
        {"active", NULL, "the runs that are not cleaned up", .flag = &is_given[QUERY_ACTIVE]},
        {"alerts", NULL, "trouble at the boundary", .flag = &is_given[QUERY_ALERTS]},
        {"output", NULL, "the output that was retained", .flag = &is_given[QUERY_OUTPUT]},
        {"sessions", NULL, "the workspaces that are kept", .flag = &is_given[QUERY_SESSIONS]},
        {"contract", "ID", "the retained contract, for sbx-contract --retry", .is_single = true,
         .text = &contract_id},
        {"id", "ID", "one execution's story", .is_single = true, .text = &query.execution_id},
        {"tenant", "ID", "only this tenant's", .is_single = true, .text = &query.tenant_id},
        {"since", "TIME", "an age such as 2h, or a time in UTC", .text = &since},
        {"status", "STATUS", "only endings such as killed or rejected", .choice = &status,
         .choices = NAMES(status_names)},
        {"follow", NULL, "wait for more", 'f', .flag = &query.follows},
        {"metrics", NULL, "totals, for Prometheus", .flag = &is_given[QUERY_METRICS]},
        {"head", NULL, "print a value to keep elsewhere", .flag = &is_given[QUERY_HEAD]},
        {"verify", NULL, "check the chain, and that it holds HEAD",
         .flag = &is_given[QUERY_VERIFY]},
        {"state-dir", "DIR", "default: $SBX_STATE_DIR, then sbx(7)", .text = &state_path},
    };
    tool_start("sbx-audit");
    doc_init();
    cli_add(&cli, options, LEN(options));
    cli_add_format(&cli, &query.format);
    const enum cli_outcome outcome = cli_parse(&cli, argc, argv);
    if (outcome != CLI_PROCEED)
        return outcome == CLI_ANSWERED ? EXIT_WELL : EXIT_USAGE;

    struct error err;
    query.status = status < STATUS_COUNT ? status_names[status] : NULL;
    if ((since && !parse_since(&pool, since, &query.since_ms, &err)) ||
        !choose_kind(is_given, &query.kind, &err) || !check_options(&cli, &query, &err) ||
        !state_open_existing(&pool, state_path, &state, &err))
        return failure(&err);
    if (contract_id)
        return print_contract(&cli, &query, contract_id);
    query.format = tool_format(query.format);
    query.columns = terminal_columns(STDOUT_FILENO);
    if (query.kind == QUERY_HEAD)
        return print_head(&state);
    return query.kind == QUERY_VERIFY ? verify(&cli, &query) : list(&query);
}
