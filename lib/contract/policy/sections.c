/* The policy's sections, but for those with a file of their own. */
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/path.h"
#include "core/base/text.h"

static const struct range retention = {UNIT_MILLISECONDS, 1, 366 * DAY_MS};
static const char *const attach_names[] = {[ATTACH_ALLOW] = "allow", [ATTACH_DENY] = "deny"};

static bool check_extension(const char *text, struct error *err)
{
    const bool is_valid = *text == '.' && is_word(text + 1, "-_+");
    return expect_text(is_valid, "an extension such as .rb", text, err);
}

static bool check_image(const char *text, struct error *err)
{
    return expect_text(is_word(text, "-_.:/@"), "an image such as python:3.12-slim", text, err);
}

static bool check_runtime(const struct node *node, const struct runtime *runtime, struct error *err)
{
    bool is_command = strcmp(runtime->language, LANGUAGE_COMMAND) == 0;
    if (!is_word(runtime->language, "-_.+"))
        return fail_at(node, err, REASON_BAD_INPUT, "expected the name of a language");
    if (is_command && runtime->image_command.count > 0)
        return fail_at(FIELD(node, "image_command"), err, REASON_BAD_INPUT,
                       "a command runs as it is, so it takes none");
    if (is_command && runtime->command.count + runtime->extensions.count + runtime->front_end > 0)
        return fail_at(node, err, REASON_BAD_INPUT,
                       "a command runs as it is, so it takes no command, extensions or lint");
    if (!is_command && (runtime->command.count == 0 || !*runtime->command.items[0]))
        return fail_at(FIELD(node, "command"), err, REASON_BAD_INPUT,
                       "give the interpreter, as [/usr/bin/ruby]");
    for (size_t i = 0; i < runtime->env.count; i++)
        if (!is_word(runtime->env.items[i].name, "_"))
            return fail_at(FIELD(node, "env"), err, REASON_BAD_INPUT,
                           "\"%.40s\" is not the name of a variable", runtime->env.items[i].name);
    return true;
}

static bool is_own(const struct doc_reader *reader, const struct node *runtime, const char *key)
{
    const json_t *value = json_object_get(runtime->value, key);
    const json_t *builtin = json_object_get(reader->builtin_runtimes, runtime->key);
    return value && !json_equal(value, json_object_get(builtin, key));
}

static bool read_runtime(const struct doc_reader *reader, const struct node *node)
{
    struct runtime runtime = {.language = node->key};
    struct strings modules = {0};
    const struct doc_field fields[] = {
        {"command", .command = &runtime.command},
        {"extensions", .list = &runtime.extensions, .check = check_extension},
        {"paths", .paths = &runtime.paths},
        {"env", .pairs = &runtime.env},
        {"preload", .list = &modules},
        {"image", .text = &runtime.image, .check = check_image},
        {"ceilings", .limits = &runtime.ceilings},
        {"lint", .choice = &runtime.front_end, .choices = NAMES(lint_language_names)},
        {"image_command", .list = &runtime.image_command,
         .if_empty = "give the interpreter, as [ruby]"},
    };
    if (!read_fields(reader, node, FIELDS(fields)) || !check_runtime(node, &runtime, reader->err))
        return false;
    if (!runtime_add_preload(reader->pool, &runtime, &modules, reader->err))
        return fail_in_node(FIELD(node, "preload"), reader->err);
    /* A directory of this host means nothing in an image, whose PATH has to find the name. */
    if (runtime.image_command.count == 0 && runtime.command.count > 0) {
        strings_add_all(reader->pool, &runtime.image_command, &runtime.command);
        runtime.image_command.items[0] = path_basename(runtime.command.items[0]);
    }
    runtime.has_own_command = is_own(reader, node, "command");
    runtime.has_own_image = is_own(reader, node, "image");
    POOL_PUSH(reader->pool, &reader->policy->runtimes, runtime);
    const char *name = language_capability(reader->pool, runtime.language);
    add_capability(reader, (struct capability){name, CAPABILITY_LANGUAGE, EFFECT_READ});
    return true;
}

static bool read_approver(const struct doc_reader *reader, const struct node *node)
{
    struct pair approver = {node->key};
    if (!read_required(node, reader->err) || !read_host_path(reader, node, &approver.value))
        return false;
    POOL_PUSH(reader->pool, &reader->policy->trust.approvers, approver);
    return true;
}

static bool read_trust(const struct doc_reader *reader, const struct node *node)
{
    struct trust_policy *trust = &reader->policy->trust;
    const struct doc_field fields[] = {
        {"issuers", .paths = &trust->issuers, .is_listed = &trust->lists_issuers},
        {"approvers", .read_entry = read_approver},
    };
    const struct node approvers = node_get(node, "approvers");
    *trust = (struct trust_policy){0};
    if (!read_fields(reader, node, FIELDS(fields)))
        return false;
    return trust->lists_issuers || !approvers.value ||
           fail_at(&approvers, reader->err, REASON_BAD_INPUT,
                   "approvers need issuers, or anyone could write the contract they approve");
}

static bool check_symbol(const char *text, struct error *err)
{
    const bool is_valid = is_word(text, "_.-+/@$") && !ends_with(text, ".");
    return expect_text(is_valid, "a name such as pickle.loads", text, err);
}

static bool read_lint(const struct doc_reader *reader, const struct node *node)
{
    struct lint_policy *lint = &reader->policy->lint;
    *lint = (struct lint_policy){0};
    struct doc_field classes[CLASS_COUNT];
    for (size_t i = 0; i < CLASS_COUNT; i++)
        classes[i] = (struct doc_field){class_names[i], .choice = &lint->severities[i],
                                        .choices = NAMES(severity_names)};
    const struct doc_field fields[] = {
        {"forbidden_calls", .list = &lint->forbidden_calls, .check = check_symbol},
        {"forbidden_modules", .list = &lint->forbidden_modules, .check = check_symbol},
        {"severity", .members = FIELDS(classes)},
        {"waivable", .list = &lint->waivable, .choices = NAMES(class_names),
         .is_listed = &lint->lists_waivable},
    };
    return read_fields(reader, node, FIELDS(fields));
}

static bool read_sessions(const struct doc_reader *reader, const struct node *node)
{
    struct session_policy *out = &reader->policy->sessions;
    const struct doc_field fields[] = {
        {"max_bytes", .quantity = &out->max_bytes, .range = {UNIT_BYTES, 1, 16 * GIB}},
        {"max_files", .quantity = &out->max_files, .range = {UNIT_COUNT, 1, 1000000}},
        {"max_count", .quantity = &out->max_count, .range = {UNIT_COUNT, 0, 1000000}},
        {"ttl", .quantity = &out->ttl_ms, .range = retention},
        {"max_live", .quantity = &out->max_live, .range = {UNIT_COUNT, 0, 1000000}},
        {"idle_timeout", .quantity = &out->idle_timeout_ms,
         .range = {UNIT_MILLISECONDS, 1, DAY_MS}},
    };
    *out = (struct session_policy){
        .max_bytes = 512 * MIB,
        .max_files = 50000,
        .max_count = 100,
        .ttl_ms = DAY_MS,
        .max_live = 64,
        .idle_timeout_ms = INT64_C(15) * 60 * 1000,
    };
    return read_fields(reader, node, FIELDS(fields));
}

static bool read_data_loss(const struct doc_reader *reader, const struct node *node)
{
    reader->policy->data_loss = (struct data_loss_policy){0};
    return data_loss_policy_read(reader->pool, node, &reader->policy->data_loss, reader->err);
}

bool read_layered_sections(const struct doc_reader *reader, const struct node *node)
{
    struct policy *policy = reader->policy;
    struct range kept = retention;
    kept.min = reader->is_tenants ? 0 : kept.min; /* to keep nothing, where the top level does */
    const struct doc_field fields[] = {
        {"risk", .read = read_levels},
        {"trust", .read = read_trust},
        {"retain_output", .quantity = &policy->retain_output_ms, .range = kept},
        {"retain_contracts", .quantity = &policy->retain_contracts_ms, .range = kept},
        {"attach", .choice = &policy->attach, .choices = NAMES(attach_names)},
        {"artifacts", .read = read_artifact_policy},
        {"sessions", .read = read_sessions},
        {"lint", .read = read_lint},
        {"data_loss", .read = read_data_loss},
        {"kubernetes", .read = read_kubernetes},
    };
    for (size_t i = 0; i < LEN(fields); i++)
        if ((!reader->is_tenants || json_object_get(node->value, fields[i].name)) &&
            !read_field(reader, node, &fields[i]))
            return false;
    /* Whoever writes 7 means days, and would miss the contracts only when they are needed. */
    return policy->retain_contracts_ms == 0 || policy->retain_contracts_ms >= MINUTE_MS ||
           fail_at(FIELD(node, "retain_contracts"), reader->err, REASON_BAD_INPUT,
                   "%s is too short; give at least 1m, with a unit, such as 7d",
                   quantity_format(policy->retain_contracts_ms, UNIT_MILLISECONDS).text);
}

bool read_policy(const struct doc_reader *reader, const struct node *root)
{
    struct policy *policy = reader->policy;
    const struct doc_field local[] = {{"require_cgroups", .flag = &policy->requires_cgroups}};
    /* A section may name what is defined in those before it. */
    const struct doc_field fields[] = {
        {"version", .text = &policy->stamp.version},
        {"runtimes", .read_entry = read_runtime},
        {"credentials", .read_entry = read_credential},
        {"capabilities", .read_entry = read_capability},
        {"mirror", .read = read_mirror},
        {"roles", .read_entry = read_role},
        {"local", .members = FIELDS(local)},
        {"egress", .read = read_egress},
        {.others = tenant_layer_names()},
        {"tenants"},
    };
    const struct node tenants = node_get(root, "tenants");
    policy->lists_tenants = tenants.value != NULL;
    if (json_is_null(tenants.value))
        node_replace(&tenants, json_object());
    policy->capability_positions = doc_keep(reader->pool, json_object());
    policy->tenant_positions = doc_keep(reader->pool, json_object());
    policy->tenant_policies = tenant_policies_new(reader->pool);
    if (!read_fields(reader, root, FIELDS(fields)) || !read_layered_sections(reader, root))
        return false;
    policy->lists_any_issuers = policy->trust.lists_issuers;
    return read_field(reader, root, &(struct doc_field){"tenants", .read_entry = read_tenant});
}
