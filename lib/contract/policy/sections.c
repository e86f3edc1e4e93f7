/* The policy's sections, but for those with a file of their own. */
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/text.h"

#define DAY_MS (INT64_C(24) * 3600 * 1000)
static const struct range retention = {UNIT_MILLISECONDS, 1, 366 * DAY_MS};

static bool check_runtime(const struct node *node, const struct runtime *runtime, struct error *err)
{
    bool is_command = strcmp(runtime->language, LANGUAGE_COMMAND) == 0;
    if (!is_word(runtime->language, "-_.+"))
        return fail_at(node, err, REASON_BAD_INPUT, "expected the name of a language");
    if (is_command && runtime->command.count + runtime->extensions.count + runtime->front_end > 0)
        return fail_at(node, err, REASON_BAD_INPUT,
                       "a command runs as it is, so it takes no command, extensions or lint");
    if (!is_command && (runtime->command.count == 0 || !*runtime->command.items[0]))
        return fail_at(FIELD(node, "command"), err, REASON_BAD_INPUT,
                       "give the interpreter, as [/usr/bin/ruby]");
    for (size_t i = 0; i < runtime->extensions.count; i++) {
        const char *extension = runtime->extensions.items[i];
        if (*extension != '.' || !is_word(extension + 1, "-_+"))
            return fail_at(FIELD(node, "extensions"), err, REASON_BAD_INPUT,
                           "expected an extension such as .rb, but found \"%.40s\"", extension);
    }
    for (size_t i = 0; i < runtime->env.count; i++)
        if (!is_word(runtime->env.items[i].name, "_"))
            return fail_at(FIELD(node, "env"), err, REASON_BAD_INPUT,
                           "\"%.40s\" is not the name of a variable", runtime->env.items[i].name);
    return true;
}

static bool is_own(const struct reader *reader, const struct node *runtime, const char *key)
{
    const json_t *value = json_object_get(runtime->value, key);
    const json_t *builtin = json_object_get(reader->builtin_runtimes, runtime->key);
    return value && !json_equal(value, json_object_get(builtin, key));
}

static bool read_runtime(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {"command", "extensions", "paths", "env",
                                         "image",   "ceilings",   "lint",  "image_command"};
    struct runtime runtime = {.language = node->key};
    struct error *err = reader->err;
    if (!read_object(node, NAMES(fields), err) ||
        !read_command(reader, FIELD(node, "command"), &runtime.command) ||
        !read_strings(FIELD(node, "extensions"), reader->pool, &runtime.extensions, err) ||
        !read_host_paths(reader, FIELD(node, "paths"), &runtime.paths) ||
        !read_pairs(FIELD(node, "env"), reader->pool, &runtime.env, err) ||
        !read_image(reader, node, &runtime) ||
        !read_choice(FIELD(node, "lint"), NAMES(lint_language_names), &runtime.front_end, err) ||
        !read_limits(reader, FIELD(node, "ceilings"), &runtime.ceilings) ||
        !check_runtime(node, &runtime, err))
        return false;
    runtime.has_own_command = is_own(reader, node, "command");
    runtime.has_own_image = is_own(reader, node, "image");
    POOL_PUSH(reader->pool, &reader->policy->runtimes, runtime);
    return true;
}

static bool read_tenant(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {"capabilities", "subjects", "ceilings", "max_concurrent",
                                         POD_PLACE_FIELDS};
    static const struct range concurrent = {UNIT_COUNT, 1, 100000};
    (void)get_blank_as(node->parent, node->key, json_object);
    struct node capabilities = get_blank_as(node, "capabilities", json_array);
    struct node subjects = get_blank_as(node, "subjects", json_array);
    struct tenant tenant = {.id = node->key,
                            .lists_capabilities = capabilities.value != NULL,
                            .lists_subjects = subjects.value != NULL};
    struct error *err = reader->err;
    if (!read_object(node, NAMES(fields), err) ||
        !read_strings(&capabilities, reader->pool, &tenant.capabilities, err) ||
        !read_strings(&subjects, reader->pool, &tenant.subjects, err) ||
        !read_limits(reader, FIELD(node, "ceilings"), &tenant.ceilings) ||
        !read_amount(reader, FIELD(node, "max_concurrent"), &concurrent, &tenant.max_concurrent) ||
        !read_pod_place(reader, node, &tenant.place))
        return false;
    for (size_t i = 0; i < tenant.capabilities.count; i++)
        if (!policy_capability(reader->policy, tenant.capabilities.items[i]))
            return fail_at(&capabilities, err, REASON_BAD_INPUT,
                           "\"%.128s\" is not among the policy's capabilities",
                           tenant.capabilities.items[i]);
    POOL_PUSH(reader->pool, &reader->policy->tenants, tenant);
    return true;
}

static bool read_approver(const struct reader *reader, const struct node *node)
{
    struct pair approver = {node->key};
    if (!read_required(node, reader->err) || !read_host_path(reader, node, &approver.value))
        return false;
    POOL_PUSH(reader->pool, &reader->policy->trust.approvers, approver);
    return true;
}

static bool read_trust(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {"issuers", "approvers"};
    struct node issuers = get_blank_as(node, "issuers", json_array);
    struct node approvers = node_get(node, "approvers");
    reader->policy->trust.lists_issuers = issuers.value != NULL;
    if (!read_object(node, NAMES(fields), reader->err))
        return false;
    if (approvers.value && !issuers.value)
        return fail_at(&approvers, reader->err, REASON_BAD_INPUT,
                       "approvers need issuers, or anyone could write the contract they approve");
    return read_host_paths(reader, &issuers, &reader->policy->trust.issuers) &&
           read_entries(reader, &approvers, read_approver);
}

static bool read_local(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {"require_cgroups"};
    return read_object(node, NAMES(fields), reader->err) &&
           read_bool(FIELD(node, "require_cgroups"), &reader->policy->requires_cgroups,
                     reader->err);
}

static bool read_sessions(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {"max_bytes", "max_files", "max_count", "ttl"};
    static const struct range size = {UNIT_BYTES, 1, 16 * GIB};
    static const struct range files = {UNIT_COUNT, 1, 1000000};
    static const struct range count = {UNIT_COUNT, 0, 1000000};
    struct session_policy *out = &reader->policy->sessions;
    *out = (struct session_policy){512 * MIB, 50000, 100, DAY_MS};
    return read_object(node, NAMES(fields), reader->err) &&
           read_amount(reader, FIELD(node, "max_bytes"), &size, &out->max_bytes) &&
           read_amount(reader, FIELD(node, "max_files"), &files, &out->max_files) &&
           read_amount(reader, FIELD(node, "max_count"), &count, &out->max_count) &&
           read_amount(reader, FIELD(node, "ttl"), &retention, &out->ttl_ms);
}

bool read_policy(const struct reader *reader, const struct node *root)
{
    static const char *const fields[] = {
        "version", "runtimes",      "risk",       "capabilities", "credentials", "tenants",
        "trust",   "local",         "kubernetes", "lint",         "egress",      "data_loss",
        "mirror",  "retain_output", "artifacts",  "sessions"};
    struct node tenants = get_blank_as(root, "tenants", json_object);
    reader->policy->lists_tenants = tenants.value != NULL;
    return read_object(root, NAMES(fields), reader->err) &&
           read_text(FIELD(root, "version"), &reader->policy->stamp.version, reader->err) &&
           read_entries(reader, FIELD(root, "runtimes"), read_runtime) &&
           read_levels(reader, FIELD(root, "risk")) && read_capabilities(reader, root) &&
           read_mirror(reader, FIELD(root, "mirror")) &&
           read_entries(reader, &tenants, read_tenant) &&
           read_trust(reader, FIELD(root, "trust")) && read_local(reader, FIELD(root, "local")) &&
           read_amount(reader, FIELD(root, "retain_output"), &retention,
                       &reader->policy->retain_output_ms) &&
           read_artifact_policy(reader, FIELD(root, "artifacts")) &&
           read_sessions(reader, FIELD(root, "sessions")) &&
           read_lint(reader, FIELD(root, "lint")) &&
           egress_policy_read(reader->pool, FIELD(root, "egress"), reader->dir,
                              &reader->policy->egress, reader->err) &&
           data_loss_policy_read(reader->pool, FIELD(root, "data_loss"), &reader->policy->data_loss,
                                 reader->err) &&
           read_kubernetes(reader, FIELD(root, "kubernetes"));
}
