/* The command line of sbx-audit. */
#include <unistd.h>

#include "cli/audit/command.h"
#include "core/base/clock.h"
#include "core/base/wrap.h"
#include "state/audit.h"

static const char usage[] =
    "Usage: sbx-audit [--active | --alerts | --output | --sessions] [OPTION]...\n"
    "       sbx-audit --contract ID [--tenant ID]\n"
    "       sbx-audit --metrics | --head | --verify [HEAD]...\n"
    "       sbx-audit --prune AGE --archive DIR | --share GROUP | --unshare\n"
    "Show what ran, with what authority, and that the log is whole.\n";

static const char examples[] = "  sbx-audit --active\n"
                               "  sbx-audit --tenant tenant-17 --since 2h --status killed\n"
                               "  sbx-audit --format otlp --follow --cursor otlp.cursor\n"
                               "  head=$(sbx-audit --head); sbx-audit --verify \"$head\"\n"
                               "  sbx-audit --prune 90d --archive old-logs\n";

static const char *const kind_flags[QUERY_KIND_COUNT] = {
    [QUERY_ACTIVE] = "--active",     [QUERY_ALERTS] = "--alerts",     [QUERY_OUTPUT] = "--output",
    [QUERY_SESSIONS] = "--sessions", [QUERY_METRICS] = "--metrics",   [QUERY_HEAD] = "--head",
    [QUERY_VERIFY] = "--verify",     [QUERY_CONTRACT] = "--contract", [QUERY_PRUNE] = "--prune",
    [QUERY_SHARE] = "--share",       [QUERY_UNSHARE] = "--unshare",
};

static const char *const format_names[] = {
    [AS_JSON] = "json", [AS_TEXT] = "text", [AS_OTLP] = "otlp"};

enum {
    RECORDS = 1 << QUERY_RECORDS,
    STREAMS = RECORDS | 1 << QUERY_ALERTS | 1 << QUERY_OUTPUT,
    RUNS = STREAMS | 1 << QUERY_ACTIVE,
    LISTS = RUNS | 1 << QUERY_SESSIONS,
};

/* The kinds that an option goes with. */
static const struct {
    const char *option;
    unsigned kinds;
} fits[] = {
    {"id", LISTS},
    {"tenant", LISTS | 1 << QUERY_CONTRACT},
    {"subject", RUNS},
    {"trace-id", RUNS},
    {"since", LISTS},
    {"until", LISTS},
    {"status", RECORDS},
    {"follow", STREAMS},
    {"cursor", STREAMS},
    {"archive", 1 << QUERY_PRUNE},
    {"accept-damage", 1 << QUERY_PRUNE},
    {"format", LISTS | 1 << QUERY_VERIFY | 1 << QUERY_CONTRACT | 1 << QUERY_PRUNE},
};

/* As they were typed. */
struct flags {
    bool is_given[QUERY_KIND_COUNT];
    const char *since;
    const char *until;
    const char *prune;
    struct strings state_dirs;
    unsigned status;
    unsigned format;
};

static bool choose_kind(const struct cli *cli, const struct flags *flags, enum query_kind *out,
                        struct error *err)
{
    for (enum query_kind kind = 0; kind < QUERY_KIND_COUNT; kind++) {
        if (flags->is_given[kind] && *out != QUERY_RECORDS)
            return fail(err, REASON_BAD_INPUT, "give only one of %s and %s", kind_flags[*out],
                        kind_flags[kind]);
        if (flags->is_given[kind])
            *out = kind;
    }
    for (size_t i = 0; i < LEN(fits); i++)
        if (strings_have(&cli->given, fits[i].option) && !(fits[i].kinds & 1U << *out))
            return *out == QUERY_RECORDS
                       ? fail(err, REASON_BAD_INPUT, "--%s goes only with --prune", fits[i].option)
                       : fail(err, REASON_BAD_INPUT, "%s takes no --%s", kind_flags[*out],
                              fits[i].option);
    return true;
}

static bool parse_time(const char *option, const char *text, int64_t *out, struct error *err)
{
    static const struct range age = {UNIT_MILLISECONDS, 0, DOC_INTEGER_MAX};
    AUTO_POOL struct pool pool = {0};
    int64_t ms;
    if (!text)
        return true;
    if (quantity_parse(text, &age, AS_FLAG, &ms, err))
        ms = unix_ms() - ms;
    else if (!timestamp_parse(text, &ms) &&
             !timestamp_parse(pool_printf(&pool, "%sT00:00:00Z", text), &ms))
        return fail(err, REASON_BAD_INPUT,
                    "%s: expected an age such as 2h or 90d, or a UTC time such as 2026-01-31 or "
                    "2026-01-31T12:00:00Z",
                    option);
    *out = MAX(ms, 1);
    return true;
}

static bool check_query(const struct audit_command *command, struct error *err)
{
    const struct query *query = &command->query;
    const struct query_filter *filter = &query->filter;
    if (query->format == AS_OTLP && query->kind != QUERY_RECORDS && query->kind != QUERY_ALERTS)
        return fail(err, REASON_BAD_INPUT, "%s takes no --format otlp", kind_flags[query->kind]);
    if (query->kind == QUERY_CONTRACT && (query->format == AS_TEXT || command->logs.count > 1))
        return fail(err, REASON_BAD_INPUT,
                    "--contract prints one contract as JSON, from one state directory");
    if (filter->until_ms && (query->follows || command->cursor_path))
        return fail(err, REASON_BAD_INPUT, "--follow and --cursor take no --until");
    if (filter->until_ms && filter->until_ms <= filter->since_ms)
        return fail(err, REASON_BAD_INPUT,
                    "--until must be later than --since; a date means the start of that day");
    if (query->kind == QUERY_PRUNE && (!command->archive || !*command->archive))
        return fail(err, REASON_BAD_INPUT, "--prune needs --archive DIR, where the records go");
    return true;
}

static bool check_heads(const struct cli *cli, const struct audit_command *command,
                        struct error *err)
{
    const struct strings *heads = &command->heads;
    if (cli->after_dashes.count > 0 || (heads->count > 0 && command->query.kind != QUERY_VERIFY))
        return fail(err, REASON_BAD_INPUT,
                    "only --verify takes an operand, a head; name an execution with --id");
    for (size_t i = 0; i < heads->count; i++)
        if (!audit_link_parse(heads->items[i], &(struct audit_link){0}))
            return fail(err, REASON_BAD_INPUT,
                        "\"%.100s\" is not a head; give what sbx-audit --head printed",
                        heads->items[i]);
    return heads->count == 0 || heads->count == command->logs.count ||
           fail(err, REASON_BAD_INPUT, "--verify takes one head for each of the %zu logs, or none",
                command->logs.count);
}

static bool take_flags(const struct cli *cli, struct flags *flags, struct audit_command *command,
                       struct error *err)
{
    struct query *query = &command->query;
    flags->is_given[QUERY_CONTRACT] = command->contract_id;
    flags->is_given[QUERY_PRUNE] = flags->prune;
    flags->is_given[QUERY_SHARE] = command->group;
    command->heads = cli->operands;
    command->logs = logs_list(command->pool, &flags->state_dirs);
    query->names_log = command->logs.count > 1 || flags->state_dirs.count > 1;
    query->filter.status = flags->status < STATUS_COUNT ? status_names[flags->status] : NULL;
    query->format = flags->format;
    if (!choose_kind(cli, flags, &query->kind, err) ||
        !parse_time("--since", flags->since, &query->filter.since_ms, err) ||
        !parse_time("--until", flags->until, &query->filter.until_ms, err) ||
        !parse_time("--prune", flags->prune, &command->prune_before_ms, err) ||
        !check_query(command, err) || !check_heads(cli, command, err))
        return false;
    if (query->format == AS_AUTO)
        query->format = tool_format(FORMAT_AUTO) == FORMAT_TEXT ? AS_TEXT : AS_JSON;
    query->columns = terminal_columns(STDOUT_FILENO);
    return true;
}

static void add_filters(struct cli *cli, struct flags *flags, struct audit_command *command)
{
    struct query_filter *filter = &command->query.filter;
    const struct cli_option options[] = {
        {"id", "ID", "one execution's story", .is_single = true, .text = &filter->execution_id},
        {"tenant", "ID", "only this tenant's", .is_single = true, .text = &filter->tenant_id},
        {"subject", "NAME", "only this subject's", .is_single = true, .text = &filter->subject},
        {"trace-id", "ID", "only this trace's", .is_single = true, .text = &filter->trace_id},
        {"since", "TIME", "an age such as 2h, or a time in UTC", .text = &flags->since},
        {"until", "TIME", "only what came before this", .text = &flags->until},
        {"status", "STATUS", "only endings such as killed or rejected", .choice = &flags->status,
         .choices = NAMES(status_names)},
        {"follow", NULL, "wait for more", 'f', .flag = &command->query.follows},
        {"cursor", "FILE", "go on from where the last call stopped", .is_single = true,
         .text = &command->cursor_path},
        {"state-dir", "DIR", "repeatable; default: $SBX_STATE_DIR, then sbx(7)",
         .list = &flags->state_dirs},
        {"format", "json|text|otlp", "default: text on a terminal, else JSON",
         .choice = &flags->format, .choices = NAMES(format_names)},
    };
    cli_add(cli, options, LEN(options));
}

enum cli_outcome audit_command_parse(struct audit_command *command, int argc, char *const argv[])
{
    struct cli cli = {command->pool, usage, examples};
    struct flags flags = {.status = STATUS_COUNT};
    bool *is_given = flags.is_given;
    const struct cli_option options[] = {
        {"active", NULL, "the runs that are not cleaned up", .flag = &is_given[QUERY_ACTIVE]},
        {"alerts", NULL, "trouble at the boundary", .flag = &is_given[QUERY_ALERTS]},
        {"output", NULL, "the output that was retained", .flag = &is_given[QUERY_OUTPUT]},
        {"sessions", NULL, "the workspaces that are kept", .flag = &is_given[QUERY_SESSIONS]},
        {"contract", "ID", "the retained contract, for sbx-contract --retry", .is_single = true,
         .text = &command->contract_id},
        {"metrics", NULL, "totals, for Prometheus", .flag = &is_given[QUERY_METRICS]},
        {"head", NULL, "print a value to keep elsewhere", .flag = &is_given[QUERY_HEAD]},
        {"verify", NULL, "check the chain, and that it holds HEAD",
         .flag = &is_given[QUERY_VERIFY]},
        {"prune", "AGE", "move older records to the archive", .is_single = true,
         .text = &flags.prune},
        {"archive", "DIR", "with --prune: where they go", .is_single = true,
         .text = &command->archive},
        {"accept-damage", NULL, "with --prune: even if they do not verify",
         .flag = &command->accepts_damage},
        {"share", "GROUP", "let this group read the log", .is_single = true,
         .text = &command->group},
        {"unshare", NULL, "let only its owner read it", .flag = &is_given[QUERY_UNSHARE]},
    };
    cli_add(&cli, options, LEN(options));
    add_filters(&cli, &flags, command);
    const enum cli_outcome outcome = cli_parse(&cli, argc, argv);
    struct error err;
    if (outcome != CLI_PROCEED || take_flags(&cli, &flags, command, &err))
        return outcome;
    tool_say("%s", err.message);
    return CLI_FAILED;
}
