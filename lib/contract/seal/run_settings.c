#include "contract/seal/run_settings.h"

#include <inttypes.h>

#include "core/json/canonical.h"

/* A section of the policy, while its settings are listed. */
struct section {
    struct pool *pool;
    struct run_settings *out;
    const char *prefix; /* as "data_loss." */
    json_t *doc;
    enum tier tier;
};

static struct section enter(const struct section *parent, const char *key)
{
    return (struct section){parent->pool, parent->out,
                            pool_printf(parent->pool, "%s%s.", parent->prefix, key),
                            json_object_get(parent->doc, key), parent->tier};
}

static struct section only_at(struct section section, enum tier tier)
{
    section.tier = tier;
    return section;
}

/* Takes over `value`. It is demanded if the section has the key. */
static struct run_setting *add(const struct section *section, const char *key,
                               enum setting_rule rule, json_t *value)
{
    const bool is_vacuous = !value || (rule == MEET_ALL_OF && json_array_size(value) == 0);
    POOL_PUSH(section->pool, section->out,
              (struct run_setting){pool_printf(section->pool, "%s%s", section->prefix, key), rule,
                                   doc_keep(section->pool, value),
                                   !is_vacuous && json_object_get(section->doc, key),
                                   .tier = section->tier});
    return &section->out->items[section->out->count - 1];
}

static json_t *text_or_unset(const char *text)
{
    return text ? text_value(bytes_of(text)) : NULL;
}

static json_t *list_of(const struct strings *items)
{
    json_t *list = json_array();
    for (size_t i = 0; i < items->count; i++)
        json_array_append_new(list, text_or_unset(items->items[i]));
    return list;
}

static json_t *list_of_flags(const bool flags[], struct names names)
{
    json_t *list = json_array();
    for (size_t i = 0; i < names.count; i++)
        if (flags[i])
            json_array_append_new(list, text_or_unset(names.items[i]));
    return list;
}

static json_t *list_of_keys(json_t *map)
{
    json_t *list = json_array();
    const char *key;
    json_t *value;
    json_object_foreach (map, key, value)
        json_array_append_new(list, text_or_unset(key));
    return list;
}

/* A setting that is on or there, whatever its value is. */
static void add_switch(const struct section *section, const char *key, bool is_on)
{
    add(section, key, MEET_SAME, is_on ? json_true() : NULL)->is_demanded = is_on;
}

/* A flag that weakens, which the policy may have turned off in so many words. */
static void add_exemption(const struct section *section, const char *key, bool is_on)
{
    add(section, key, MEET_SAME, json_boolean(is_on))->is_demanded &= !is_on;
}

static void add_amount(const struct section *section, const char *key, enum setting_rule rule,
                       int64_t value, enum unit unit)
{
    add(section, key, rule, value < 0 ? NULL : json_integer(value))->unit = unit;
}

/* Each entry by its name and a hash, since a pattern or a rule can hold a secret. */
static void add_entries(const struct section *section, const char *key)
{
    json_t *list = json_array();
    const char *name;
    json_t *entry;
    json_object_foreach (json_object_get(section->doc, key), name, entry) {
        struct sha256 hash = {0};
        (void)!canonical_sha256(entry, &hash, &(struct error){0}); /* the policy's own was made */
        json_array_append_new(list, json_sprintf("%s@%.16s", name, hash.hex));
    }
    add(section, key, MEET_ALL_OF, list);
}

static void add_action(const struct section *section, const char *key, enum data_loss_action action)
{
    add(section, key, MEET_AS_STRICT_AN_ACTION, json_string(data_loss_action_names[action]))
        ->is_demanded = action != DATA_LOSS_IGNORE;
}

static void add_data_loss(const struct section *root, const struct data_loss_policy *policy,
                          bool has_proxy)
{
    const struct section section = enter(root, "data_loss");
    add_action(&section, "output", policy->output);
    if (has_proxy)
        add_action(&section, "requests", policy->requests);
    add_switch(&section, "personal_data", policy->table.has_personal_data);
    add_entries(&section, "patterns");
}

static void add_egress(const struct section *root, const struct egress_policy *policy)
{
    const struct section section = enter(root, "egress");
    const struct section proxy = enter(&section, "proxy");
    add_entries(&section, "deny");
    add_switch(&section, "addresses", policy->addresses.count > 0);
    add_switch(&section, "proxy", policy->proxy.url);
    add(&proxy, "except", MEET_ONLY_OF, list_of(&policy->proxy.except))->is_demanded =
        policy->proxy.url;
    add_exemption(&proxy, "resolves", policy->proxy.resolves);
}

static void add_credential(const struct section *root, const struct credential *credential)
{
    const struct section all = enter(root, "credentials");
    const struct section section = enter(&all, credential->name);
    const bool is_hidden = credential->delivery == DELIVERY_PROXY;
    add(&section, "delivery", MEET_SAME, json_string(is_hidden ? "proxy" : "env"))->is_demanded =
        is_hidden;
    add(&section, "header", MEET_SAME, text_or_unset(credential->header));
    add(&section, "query", MEET_SAME, text_or_unset(credential->query));
    add_switch(&section, "issue", credential->issue.count > 0);
    add_switch(&section, "revoke", credential->revoke.count > 0);
    add_amount(&section, "ttl", MEET_AT_MOST, credential->ttl_ms ?: -1, UNIT_MILLISECONDS);
}

/* Its hosts, methods, paths and budgets are in the contract's grants. */
static void add_grant(const struct section *root, const struct policy *policy,
                      const struct capability *grant)
{
    const struct mirror *mirror = &grant->mirror;
    const bool is_mirror = grant->kind == CAPABILITY_MIRROR;
    const struct section all = enter(root, is_mirror ? "mirror" : "capabilities");
    const struct section section =
        enter(&all, is_mirror ? ecosystem_names[mirror->ecosystem] : grant->name);
    add_switch(&section, "ca_file", grant->http.ca_file);
    if (grant->http.credential)
        add_credential(root, policy_credential(policy, grant->http.credential));
    if (!is_mirror)
        return;
    add(&section, "url", MEET_SAME, text_or_unset(mirror->url));
    add(&section, "allow", MEET_ONLY_OF, list_of(&mirror->allow));
    add_amount(&section, "max_bytes", MEET_AT_MOST, mirror->max_bytes, UNIT_BYTES);
}

static void add_artifacts(const struct section *root, const struct artifact_policy *policy)
{
    const struct section section = enter(root, "artifacts");
    const struct section scanner = enter(&section, "scanner");
    add(&scanner, "scans", MEET_ALL_OF, list_of_flags(policy->scanner.scans, NAMES(scanned_names)))
        ->is_demanded = policy->scanner.command.count > 0;
    add(&section, "accept", MEET_ONLY_OF, list_of_flags(policy->accepts, NAMES(hazard_names)));
    add_amount(&section, "ttl", MEET_SAME, policy->ttl_ms, UNIT_MILLISECONDS);
    add_amount(&section, "max_inline_bytes", MEET_AT_MOST, policy->max_inline_bytes, UNIT_BYTES);
    add_amount(&section, "max_expanded_bytes", MEET_AT_MOST, policy->max_expanded_bytes,
               UNIT_BYTES);
    add_amount(&section, "max_expansion_ratio", MEET_AT_MOST, policy->max_expansion_ratio,
               UNIT_COUNT);
}

static void add_sessions(const struct section *root, const struct session_policy *policy)
{
    const struct section section = enter(root, "sessions");
    add_amount(&section, "max_bytes", MEET_AT_MOST, policy->max_bytes, UNIT_BYTES);
    add_amount(&section, "max_files", MEET_AT_MOST, policy->max_files, UNIT_COUNT);
    add_amount(&section, "max_count", MEET_AT_MOST, policy->max_count, UNIT_COUNT);
    add_amount(&section, "ttl", MEET_SAME, policy->ttl_ms, UNIT_MILLISECONDS);
}

/* Where the interpreter is, and what its variables hold, is for each host to say. */
static void add_runtime(const struct section *root, const struct runtime *runtime)
{
    const struct section all = enter(root, "runtimes");
    const struct section section = enter(&all, runtime->language);
    const struct section local = only_at(section, TIER_LOCAL);
    const struct section pod = only_at(section, TIER_POD);
    add(&section, "env", MEET_ALL_OF, list_of_keys(json_object_get(section.doc, "env")));
    add_switch(&local, "command", runtime->has_own_command);
    add_switch(&local, "paths", runtime->paths.count > 0);
    add(&pod, "image", MEET_SAME, text_or_unset(runtime->image))->is_demanded =
        runtime->has_own_image;
    add_switch(&pod, "image_command",
               json_object_get(section.doc, "image_command") || runtime->image_command.count > 1);
}

/* With the tenant's laid over the policy's. */
static void add_pod_place(const struct section *section, const struct section *tenant,
                          const struct pod_place *place)
{
    const struct strings selector = pairs_as_variables(section->pool, &place->node_selector);
    add(section, "namespace", MEET_SAME, text_or_unset(place->namespace))->is_demanded =
        place->namespace;
    add(section, "node_selector", MEET_ALL_OF, list_of(&selector))->is_demanded =
        selector.count > 0;
    add(section, "uid_range", MEET_SAME,
        json_sprintf("%" PRId64 "/%" PRId64, place->uids.first, place->uids.count))
        ->is_demanded |= json_object_get(tenant->doc, "uid_range") != NULL;
}

static void add_kubernetes(const struct section *section, const struct kubernetes_policy *policy,
                           const struct request *request)
{
    add(section, "registries", MEET_ONLY_OF,
        policy->registries.count > 0 ? list_of(&policy->registries) : NULL);
    add(section, "image_pull_policy", MEET_SAME, text_or_unset(policy->image_pull_policy));
    add_amount(section, "cpu_request_percent", MEET_AT_LEAST, policy->cpu_request_percent,
               UNIT_COUNT);
    add_exemption(section, "accept_unverified_network", policy->accepts_unverified_network);
    if (!request->arch)
        add(section, "architectures", MEET_SAME, text_or_unset(arch_names[policy->default_arch]));
    if (request->gpus)
        add(section, "gpu_resource", MEET_SAME, text_or_unset(policy->gpu_resource));
}

static void add_isolation(const struct section *root, const struct policy *policy,
                          const struct request *request, const struct tenant *tenant)
{
    const struct section tenants = enter(root, "tenants");
    const struct section own = enter(&tenants, request->identity.tenant_id);
    const struct section local = only_at(enter(root, "local"), TIER_LOCAL);
    const struct section levels = only_at(enter(root, "risk"), TIER_POD);
    const struct section level = enter(&levels, risk_names[request->risk]);
    const struct section kubernetes = only_at(enter(root, "kubernetes"), TIER_POD);
    const struct pod_place place = policy_pod_place(root->pool, policy, tenant);
    add_amount(&own, "max_concurrent", MEET_AT_MOST,
               tenant && tenant->max_concurrent ? tenant->max_concurrent : -1, UNIT_COUNT);
    add_switch(&local, "require_cgroups", policy->requires_cgroups);
    add(&level, "runtime_class", MEET_SAME,
        text_or_unset(policy->levels[request->risk].runtime_class));
    add_pod_place(&kubernetes, &own, &place);
    add_kubernetes(&kubernetes, &policy->kubernetes, request);
}

static void add_trust(const struct section *root, const struct trust *trust, enum risk risk)
{
    const struct section section = enter(root, "trust");
    add_switch(&section, "issuers", trust->lists_issuers);
    if (risk == RISK_CRITICAL)
        add(&section, "approvers", MEET_ONLY_OF,
            list_of_keys(json_object_get(section.doc, "approvers")));
}

struct run_settings run_settings_of(struct pool *pool, const struct policy *policy,
                                    const struct request *request,
                                    const struct authority *authority)
{
    struct run_settings settings = {0};
    const struct section root = {pool, &settings, "", policy->doc};
    const bool has_proxy =
        authority_has(authority, CAPABILITY_HTTP) || authority_has(authority, CAPABILITY_MIRROR);
    add_data_loss(&root, &policy->data_loss, has_proxy);
    add_trust(&root, &policy->trust, request->risk);
    add_isolation(&root, policy, request, authority->tenant);
    add_runtime(&root, authority->runtime);
    if (has_proxy)
        add_egress(&root, &policy->egress);
    for (size_t i = 0; i < authority->grants.count; i++)
        add_grant(&root, policy, &authority->grants.items[i]);
    add_artifacts(&root, &policy->artifacts);
    if (request->session)
        add_sessions(&root, &policy->sessions);
    add_amount(&root, "retain_output", MEET_SAME, policy->retain_output_ms ?: -1,
               UNIT_MILLISECONDS);
    return settings;
}
