/* sbx-contract: files or requests in, sealed contracts out. */
#include <string.h>
#include <unistd.h>

#include "contract/flags.h"
#include "contract/render.h"
#include "contract/result.h"
#include "doc/source.h"
#include "doc/yaml.h"
#include "state/audit.h"

static const char usage[] = "Usage: sbx-contract [OPTION]... FILE... [-- ARG...]\n"
                            "       sbx-contract [OPTION]... [--dir DIR] -- COMMAND...\n"
                            "       sbx-contract [OPTION]... [-] < REQUESTS\n"
                            "       sbx-contract [OPTION]... --retry [CONTRACT]...\n"
                            "Hold code against the policy, and seal exactly what it may do.\n";

static const char examples[] =
    "  sbx-contract main.py | sbx-run\n"
    "  sbx-contract --timeout 8s --input sales.csv report.py -- --year 2026 | sbx-run\n"
    "  sbx-contract --dir . -- make test | sbx-run --raw\n"
    "  echo '{\"code\": \"print(1)\"}' | sbx-contract | sbx-run\n";

struct sealer {
    struct pool pool;
    struct request_flags flags;
    int64_t ttl_ms;
    bool is_retry;
    bool prints_policy;
    const char *signing_key;
    const char *policy_path;
    const char *state_path;
    enum format format;

    struct policy policy;
    struct state state;
    enum exit_code exit_code;
};

static void add_options(struct cli *cli, struct sealer *sealer)
{
    const struct cli_option options[] = {
        {"sign", "KEY", OPTION_UNAVAILABLE, .text = &sealer->signing_key},
        {"ttl", "DURATION", "how long it may wait to run; default: 1h", .quantity = &sealer->ttl_ms,
         .range = &contract_ttl_range},
        {"retry", NULL, "read contracts, and make a new one from each", .flag = &sealer->is_retry},
        {"policy", "FILE", "default: $SBX_POLICY, then sbx-policy(5)",
         .text = &sealer->policy_path},
        {"print-policy", NULL, "show the policy in force", .flag = &sealer->prints_policy},
        {"state-dir", "DIR", "where refusals are recorded", .text = &sealer->state_path},
    };
    request_flags_add(cli, &sealer->flags);
    cli_add(cli, options, LEN(options));
    cli_add_format(cli, &sealer->format);
}

/* Returns whether anyone is still listening. */
static bool emit(struct sealer *sealer, json_t *doc, enum exit_code code)
{
    AUTO_BUF struct buf text = {0};
    render_document(&text, doc, sealer->format);
    bool is_written = tool_print(buf_bytes(&text));
    sealer->exit_code = MAX(sealer->exit_code, is_written ? code : EXIT_HOST);
    return is_written;
}

static bool refuse(struct sealer *sealer, struct identity identity, const struct error *why)
{
    struct result result = result_new(identity);
    result.ending = *why;
    result.policy = sealer->policy.stamp;
    if (sealer->format == FORMAT_JSON)
        tool_say("%s", why->message);

    struct error err;
    json_auto_t *record = result_record(&result, "refusal");
    if ((!sealer->state.id &&
         !state_open(&sealer->pool, sealer->state_path, &sealer->state, &err)) ||
        !audit_append(&sealer->state, &record, 1, AUDIT_BUFFERED, &err))
        tool_say("the refusal is not in the audit log: %s", err.message);

    json_auto_t *doc = result_document(&result);
    return emit(sealer, doc, status_exit_code(result_status(&result), why->reason));
}

/* Another try never has less risk than the first, whatever the flags say. */
static bool read_retry(struct pool *pool, json_t *doc, const struct request *flags,
                       struct request *request, struct seal_terms *terms, struct error *err)
{
    struct contract old;
    if (!contract_check_digest(doc, err) || !contract_open(pool, doc, &old, err))
        return false;
    *request = contract_retry(&old);
    request_lay_over(pool, request, flags);
    request->effect = MAX(request->effect, old.request.effect);
    request->risk = MAX(request->risk, old.request.risk);
    if (flags->capabilities.count > 0)
        request->network = 0;
    terms->retry_of = old.request.identity.execution_id;
    return true;
}

static bool read_request(struct pool *pool, json_t *doc, const struct request *flags,
                         struct request *request, struct error *err)
{
    if (doc_is(doc, "contract"))
        return fail(err, REASON_BAD_INPUT,
                    "this is a contract already; for a new one, give --retry");
    if (doc && !request_read(pool, doc, request, err))
        return false;
    request_lay_over(pool, request, flags);
    return true;
}

/* Answers one document, or with none, the command line alone. */
static bool answer(struct sealer *sealer, json_t *doc, const char *place)
{
    AUTO_POOL struct pool pool = {0};
    const struct request *flags = &sealer->flags.request;
    struct seal_terms terms = {.ttl_ms = sealer->ttl_ms};
    struct request request = {0};
    struct error err;

    enum exit_code code;
    if (doc_is(doc, "result") && result_exit_code(doc, &code, &err) &&
        strcmp(doc_text(doc, "status"), status_names[STATUS_REJECTED]) == 0)
        return emit(sealer, doc, code);

    bool is_read = sealer->is_retry ? read_retry(&pool, doc, flags, &request, &terms, &err)
                                    : read_request(&pool, doc, flags, &request, &err);
    json_t *contract =
        is_read ? contract_seal(&pool, &sealer->policy, &request, &terms, &err) : NULL;
    if (contract)
        return emit(sealer, contract, EXIT_WELL);

    if (!is_read) {
        request = (struct request){.identity = identity_salvage(&pool, doc)};
        request_lay_over(&pool, &request, flags);
    }
    if (place && err.reason == REASON_BAD_INPUT)
        error_prefix(&err, "%s", place);
    return refuse(sealer, request.identity, &err);
}

static void answer_stream(struct sealer *sealer, struct strings paths)
{
    CLEANUP(source_free) struct source source;
    source_init(&source, paths);
    struct source_item item;
    for (bool is_heard = true; is_heard;) {
        enum source_event event = source_next(&source, &item);
        json_auto_t *doc = item.doc;
        if (event == SOURCE_END)
            break;
        if (event == SOURCE_EMPTY) {
            tool_say("%s", item.err.message);
            sealer->exit_code = MAX(sealer->exit_code, EXIT_USAGE);
        } else {
            is_heard = doc ? answer(sealer, doc, item.place)
                           : refuse(sealer, sealer->flags.request.identity, &item.err);
        }
    }
}

static enum exit_code print_policy(const struct sealer *sealer)
{
    const struct policy *policy = &sealer->policy;
    AUTO_BUF struct buf text = {0};
    if (sealer->format == FORMAT_JSON) {
        doc_add_line(&text, policy->doc);
    } else {
        buf_printf(&text, "# sha256 %s\n", policy->stamp.sha256.hex);
        yaml_add(&text, policy->doc);
    }
    return tool_print(buf_bytes(&text)) ? EXIT_WELL : EXIT_HOST;
}

static enum exit_code usage_error(const char *message)
{
    tool_say("%s", message);
    return EXIT_USAGE;
}

static enum exit_code seal_all(struct sealer *sealer, const struct cli *cli)
{
    struct request_flags *flags = &sealer->flags;
    struct strings files = {0};
    for (size_t i = 0; !sealer->is_retry && i < cli->operands.count; i++)
        if (strcmp(cli->operands.items[i], "-") != 0)
            strings_add(cli->pool, &files, cli->operands.items[i]);
    flags->request.args = cli->after_dashes;

    bool names_stdin = strings_have(&cli->operands, "-");
    bool names_code = files.count > 0 || flags->code || flags->dir || cli->after_dashes.count > 0;
    bool reads_stdin = names_stdin || (sealer->is_retry ? cli->operands.count == 0 : !names_code);
    if (reads_stdin && !names_stdin && isatty(STDIN_FILENO))
        return usage_error("name a file, or pipe requests in; see sbx-contract --help");
    if (reads_stdin && flags->stdin_path && strcmp(flags->stdin_path, "-") == 0)
        return usage_error("--stdin -: standard input already carries the requests");

    struct error err;
    if (sealer->signing_key) {
        error_set(&err, REASON_POLICY, "--sign: this version of sbx cannot sign; leave it out");
        refuse(sealer, flags->request.identity, &err);
    } else if (!request_flags_load(cli->pool, flags, &files, &err)) {
        refuse(sealer, flags->request.identity, &err);
    } else if (sealer->is_retry || reads_stdin) {
        answer_stream(sealer, sealer->is_retry ? cli->operands : (struct strings){0});
    } else {
        answer(sealer, NULL, NULL);
    }
    return sealer->exit_code;
}

static enum exit_code serve(struct sealer *sealer, const struct cli *cli)
{
    if (sealer->prints_policy && cli->operands.count > 0)
        return usage_error("--print-policy takes no operand; name a policy with --policy");
    struct error err;
    sealer->format = tool_format(sealer->format);
    if (!policy_load(&sealer->pool, sealer->policy_path, &sealer->policy, &err))
        return usage_error(err.message);
    return sealer->prints_policy ? print_policy(sealer) : seal_all(sealer, cli);
}

int main(int argc, char *argv[])
{
    static struct sealer sealer = {.ttl_ms = CONTRACT_DEFAULT_TTL_MS};
    struct cli cli = {&sealer.pool, usage, examples};
    tool_start("sbx-contract");
    doc_init();
    add_options(&cli, &sealer);
    enum cli_outcome outcome = cli_parse(&cli, argc, argv);
    if (outcome != CLI_PROCEED)
        return outcome == CLI_ANSWERED ? EXIT_WELL : EXIT_USAGE;
    return (int)serve(&sealer, &cli);
}
