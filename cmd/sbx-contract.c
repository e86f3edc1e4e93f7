/* sbx-contract: files or requests in, sealed contracts out. */
#include "cli/intake.h"
#include "contract/seal/gate.h"
#include "core/json/yaml.h"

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
    struct intake intake;
    int64_t ttl_ms;
    bool prints_policy;
    const char *key_path;
    struct private_key key;
};

static void add_options(struct cli *cli, struct sealer *sealer)
{
    const struct cli_option options[] = {
        {"sign", "KEY", "sign with this Ed25519 private key", .is_single = true,
         .text = &sealer->key_path},
        {"ttl", "DURATION", "how long it may wait; default: 1h, plus any queue",
         .quantity = &sealer->ttl_ms, .range = &contract_ttl_range},
        {"retry", NULL, "read contracts, and make a new one from each",
         .flag = &sealer->intake.reads_contracts},
        {"print-policy", NULL, "show the policy in force; also with --tenant",
         .flag = &sealer->prints_policy},
    };
    intake_add_options(cli, &sealer->intake);
    cli_add(cli, options, LEN(options));
    cli_add_format(cli, &sealer->intake.format);
}

static bool answer(struct intake *intake, struct submission *submission)
{
    const struct sealer *sealer = intake->context;
    const struct seal_terms terms = {
        .ttl_ms = sealer->ttl_ms,
        .retry_of = intake->reads_contracts ? doc_text(submission->doc, "execution_id") : NULL,
    };
    json_t *contract = contract_seal(submission->pool, intake->policy, &submission->request, &terms,
                                     &submission->lint, &submission->err);
    if (!contract || (sealer->key_path && !gate_sign(contract, &sealer->key, &submission->err)))
        return false;
    intake_emit(intake, contract, EXIT_WELL);
    return true;
}

static void print_policy(struct intake *intake)
{
    const struct policy *policy = intake->policy;
    const char *id = intake->flags.request.identity.tenant_id;
    const struct tenant *tenant = id ? policy_tenant(policy, id) : NULL;
    struct error err;
    if (id && !tenant && !policy_check_tenant(policy, id, &err)) {
        intake_complain(intake, err.message);
        return;
    }
    json_auto_t *doc = tenant ? policy_tenant_document(policy, tenant) : json_incref(policy->doc);
    AUTO_BUF struct buf text = {0};
    if (intake->format == FORMAT_JSON) {
        doc_add_line(&text, doc);
    } else {
        buf_printf(&text, "# sha256 %s\n", policy->stamp.sha256.hex);
        yaml_add(&text, doc);
    }
    intake_print(intake, &text, EXIT_WELL);
}

int main(int argc, char *argv[])
{
    static struct sealer sealer = {{.answer = answer, .context = &sealer, .hints_at_stdin = true}};
    struct intake *intake = &sealer.intake;
    struct cli cli = {&intake->pool, usage, examples};
    tool_start("sbx-contract");
    doc_init();
    add_options(&cli, &sealer);
    if (!intake_set_up(&cli, intake, argc, argv))
        return (int)intake->exit_code;

    struct error err;
    intake->format = tool_format(intake->format);
    if (sealer.prints_policy && cli.operands.count > 0)
        intake_complain(intake, "--print-policy takes no operand; name a policy with --policy");
    else if (sealer.prints_policy)
        print_policy(intake);
    else if (sealer.key_path && !private_key_load(sealer.key_path, &sealer.key, &err))
        intake_refuse(intake, intake->flags.request.identity, &err, NULL);
    else
        intake_run(&cli, intake);
    return (int)intake->exit_code;
}
