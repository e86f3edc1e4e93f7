#include "contract/seal/demands.h"

#include <inttypes.h>
#include <string.h>

#include "core/json/canonical.h"

/* When a runner's value is as strict as the sealer's. */
enum setting_rule {
    MEET_SAME,
    MEET_AT_MOST,
    MEET_AT_LEAST,
    MEET_AS_STRICT_AN_ACTION,
    MEET_ALL_OF,
    MEET_ONLY_OF,
};

/* A setting that bears on one run and that only its runner can apply. The others are checked at
 * sealing, or are in the contract: limits, tier, grants, tenants, lint. */
struct run_setting {
    const char *field; /* as in sbx-policy(5) */
    enum setting_rule rule;
    /* NULL: not set. One that names the host's paths or programs is only ever true, and one that
     * could hold a secret is a hash. */
    json_t *value;
    bool is_demanded; /* the policy chose it, and does not leave it to the runner */
    enum unit unit;
    enum tier tier; /* where it applies; 0: everywhere */
};

struct run_settings {
    struct run_setting *items;
    size_t count;
};

/* A section of the policy, while its settings are listed. */
struct section {
    struct pool *pool;
    struct run_settings *out;
    const char *prefix; /* as "data_loss." */
    json_t *doc;
    enum tier tier;
};

static struct section enter(struct section parent, const char *key)
{
    return (struct section){parent.pool, parent.out,
                            pool_printf(parent.pool, "%s%s.", parent.prefix, key),
                            json_object_get(parent.doc, key), parent.tier};
}

static struct section only_at(struct section section, enum tier tier)
{
    section.tier = tier;
    return section;
}

/* Takes over `value`. It is demanded if the section has the key. */
static struct run_setting *add(struct section section, const char *key, enum setting_rule rule,
                               json_t *value)
{
    const bool is_vacuous = !value || (rule == MEET_ALL_OF && json_array_size(value) == 0);
    POOL_PUSH(section.pool, section.out,
              (struct run_setting){pool_printf(section.pool, "%s%s", section.prefix, key), rule,
                                   doc_keep(section.pool, value),
                                   !is_vacuous && json_object_get(section.doc, key),
                                   .tier = section.tier});
    return &section.out->items[section.out->count - 1];
}

static json_t *list_of_flags(const bool flags[], struct names names)
{
    json_t *list = json_array();
    for (size_t i = 0; i < names.count; i++)
        if (flags[i])
            json_array_append_new(list, json_string(names.items[i]));
    return list;
}

static json_t *list_of_keys(json_t *map)
{
    json_t *list = json_array();
    const char *key;
    json_t *value;
    json_object_foreach (map, key, value)
        json_array_append_new(list, text_value(bytes_of(key)));
    return list;
}

static struct run_setting *add_text(struct section section, const char *key, const char *text)
{
    return add(section, key, MEET_SAME, text ? text_value(bytes_of(text)) : NULL);
}

/* A setting that is on or there, whatever its value is. */
static void add_switch(struct section section, const char *key, bool is_on)
{
    add(section, key, MEET_SAME, is_on ? json_true() : NULL)->is_demanded = is_on;
}

/* A flag that weakens, which the policy may have turned off in so many words. */
static void add_exemption(struct section section, const char *key, bool is_on)
{
    add(section, key, MEET_SAME, json_boolean(is_on))->is_demanded &= !is_on;
}

static void add_amount(struct section section, const char *key, enum setting_rule rule,
                       int64_t value, enum unit unit)
{
    add(section, key, rule, value < 0 ? NULL : json_integer(value))->unit = unit;
}

/* Each entry by its name and a hash, since a pattern or a rule can hold a secret. */
static void add_entries(struct section section, const char *key)
{
    json_t *list = json_array();
    const char *name;
    json_t *entry;
    json_object_foreach (json_object_get(section.doc, key), name, entry) {
        struct sha256 hash = {0};
        (void)!canonical_sha256(entry, &hash, &(struct error){0}); /* the policy's own was made */
        json_array_append_new(list, json_sprintf("%s@%.16s", name, hash.hex));
    }
    add(section, key, MEET_ALL_OF, list);
}

static void add_action(struct section section, const char *key, enum data_loss_action action)
{
    add(section, key, MEET_AS_STRICT_AN_ACTION, json_string(data_loss_action_names[action]))
        ->is_demanded = action != DATA_LOSS_IGNORE;
}

static void add_data_loss(struct section root, const struct data_loss_policy *policy,
                          bool has_proxy)
{
    const struct section section = enter(root, "data_loss");
    add_action(section, "output", policy->output);
    if (has_proxy)
        add_action(section, "requests", policy->requests);
    add_switch(section, "personal_data", policy->table.has_personal_data);
    add_entries(section, "patterns");
}

static void add_egress(struct section root, const struct egress_policy *policy)
{
    const struct section section = enter(root, "egress");
    const struct section proxy = enter(section, "proxy");
    add_entries(section, "deny");
    add_switch(section, "addresses", policy->addresses.count > 0);
    add_switch(section, "proxy", policy->proxy.url);
    add(proxy, "except", MEET_ONLY_OF, strings_value(&policy->proxy.except))->is_demanded =
        policy->proxy.url;
    add_exemption(proxy, "resolves", policy->proxy.resolves);
    add_exemption(section, "use_environment", policy->uses_environment);
}

static void add_credential(struct section root, const struct credential *credential)
{
    const struct section section = enter(enter(root, "credentials"), credential->name);
    const bool is_hidden = credential->delivery == DELIVERY_PROXY;
    add_text(section, "delivery", is_hidden ? "proxy" : "env")->is_demanded = is_hidden;
    add_text(section, "header", credential->header);
    add_text(section, "query", credential->query);
    add_switch(section, "issue", credential->issue.count > 0);
    add_switch(section, "revoke", credential->revoke.count > 0);
    add_amount(section, "ttl", MEET_AT_MOST, credential->ttl_ms ?: -1, UNIT_MILLISECONDS);
}

/* Its hosts, methods, paths and budgets are in the contract's grants. */
static void add_grant(struct section root, const struct policy *policy,
                      const struct capability *grant)
{
    const struct mirror *mirror = &grant->mirror;
    const bool is_mirror = grant->kind == CAPABILITY_MIRROR;
    const struct section section =
        is_mirror ? enter(enter(root, "mirror"), ecosystem_names[mirror->ecosystem])
                  : enter(enter(root, "capabilities"), grant->name);
    add_switch(section, "ca_file", grant->http.ca_file);
    if (grant->http.credential)
        add_credential(root, policy_credential(policy, grant->http.credential));
    if (!is_mirror)
        return;
    add_text(section, "url", mirror->url);
    add(section, "allow", MEET_ONLY_OF, strings_value(&mirror->allow));
    add_amount(section, "max_bytes", MEET_AT_MOST, mirror->max_bytes, UNIT_BYTES);
}

static void add_artifacts(struct section root, const struct artifact_policy *policy)
{
    const struct section section = enter(root, "artifacts");
    const struct section scanner = enter(section, "scanner");
    add(scanner, "scans", MEET_ALL_OF, list_of_flags(policy->scanner.scans, NAMES(scanned_names)))
        ->is_demanded = policy->scanner.command.count > 0;
    add(section, "accept", MEET_ONLY_OF, list_of_flags(policy->accepts, NAMES(hazard_names)));
    add_amount(section, "ttl", MEET_SAME, policy->ttl_ms, UNIT_MILLISECONDS);
    add_amount(section, "max_inline_bytes", MEET_AT_MOST, policy->max_inline_bytes, UNIT_BYTES);
    add_amount(section, "max_expanded_bytes", MEET_AT_MOST, policy->max_expanded_bytes, UNIT_BYTES);
    add_amount(section, "max_expansion_ratio", MEET_AT_MOST, policy->max_expansion_ratio,
               UNIT_COUNT);
}

static void add_sessions(struct section root, const struct session_policy *policy, bool is_live)
{
    const struct section section = enter(root, "sessions");
    add_amount(section, "max_bytes", MEET_AT_MOST, policy->max_bytes, UNIT_BYTES);
    add_amount(section, "max_files", MEET_AT_MOST, policy->max_files, UNIT_COUNT);
    add_amount(section, "max_count", MEET_AT_MOST, policy->max_count, UNIT_COUNT);
    add_amount(section, "ttl", MEET_SAME, policy->ttl_ms, UNIT_MILLISECONDS);
    if (!is_live)
        return;
    add_amount(section, "max_live", MEET_AT_MOST, policy->max_live, UNIT_COUNT);
    add_amount(section, "idle_timeout", MEET_AT_MOST, policy->idle_timeout_ms, UNIT_MILLISECONDS);
}

/* Where the interpreter is, and what its variables hold, is for each host to say. */
static void add_runtime(struct section root, const struct runtime *runtime)
{
    const struct section section = enter(enter(root, "runtimes"), runtime->language);
    const struct section local = only_at(section, TIER_LOCAL);
    const struct section pod = only_at(section, TIER_POD);
    add(section, "env", MEET_ALL_OF, list_of_keys(json_object_get(section.doc, "env")));
    add_switch(local, "command", runtime->has_own_command);
    add_switch(local, "paths", runtime->paths.count > 0);
    add_text(pod, "image", runtime->image)->is_demanded = runtime->has_own_image;
    add_switch(pod, "image_command",
               json_object_get(section.doc, "image_command") || runtime->image_command.count > 1);
}

static void add_kubernetes(struct section root, const struct policy *policy,
                           const struct request *request, const struct tenant *tenant)
{
    const struct section section = only_at(enter(root, "kubernetes"), TIER_POD);
    const json_t *tenants_own = enter(enter(root, "tenants"), request->identity.tenant_id).doc;
    const struct pod_place place = policy_pod_place(root.pool, policy, tenant);
    const struct strings selector = pairs_as_variables(root.pool, &place.node_selector);
    add_text(section, "namespace", place.namespace)->is_demanded = place.namespace;
    add(section, "node_selector", MEET_ALL_OF, strings_value(&selector))->is_demanded =
        selector.count > 0;
    add(section, "uid_range", MEET_SAME,
        json_sprintf("%" PRId64 "/%" PRId64, place.uids.first, place.uids.count))
        ->is_demanded |= json_object_get(tenants_own, "uid_range") != NULL;

    const struct kubernetes_policy *cluster = &policy->kubernetes;
    add(section, "registries", MEET_ONLY_OF,
        cluster->registries.count > 0 ? strings_value(&cluster->registries) : NULL);
    add_text(section, "image_pull_policy", cluster->image_pull_policy);
    add_amount(section, "cpu_request_percent", MEET_AT_LEAST, cluster->cpu_request_percent,
               UNIT_COUNT);
    add_exemption(section, "accept_unverified_network", cluster->accepts_unverified_network);
    if (!request->arch)
        add_text(section, "architectures", arch_names[cluster->default_arch]);
    if (request->gpus)
        add_text(section, "gpu_resource", cluster->gpu_resource);
}

static void add_isolation(struct section root, const struct policy *policy,
                          const struct request *request, const struct tenant *tenant)
{
    const struct section own = enter(enter(root, "tenants"), request->identity.tenant_id);
    const struct section local = only_at(enter(root, "local"), TIER_LOCAL);
    const struct section level = enter(enter(root, "risk"), risk_names[request->risk]);
    add_amount(own, "max_concurrent", MEET_AT_MOST,
               tenant && tenant->max_concurrent ? tenant->max_concurrent : -1, UNIT_COUNT);
    add_switch(local, "require_cgroups", policy->requires_cgroups);
    add_text(only_at(level, TIER_POD), "runtime_class",
             policy->levels[request->risk].runtime_class);
}

static void add_trust(struct section root, const struct policy *policy, enum risk risk)
{
    const struct section section = enter(root, "trust");
    const bool needs_approval = policy->levels[risk].needs_approval;
    add_switch(section, "issuers", policy->trust.lists_issuers);
    if (risk != RISK_CRITICAL)
        add_text(enter(enter(root, "risk"), risk_names[risk]), "approval",
                 needs_approval ? "required" : NULL);
    if (needs_approval)
        add(section, "approvers", MEET_ONLY_OF,
            list_of_keys(json_object_get(section.doc, "approvers")));
}

bool demands_have_approval(struct pool *pool, const json_t *demands, enum risk risk)
{
    return demands &&
           json_object_get(demands, pool_printf(pool, "risk.%s.approval", risk_names[risk]));
}

/* `authority` is what `policy` gives `request`. A contract lists its demands in this order. */
static struct run_settings run_settings_of(struct pool *pool, const struct policy *policy,
                                           const struct request *request,
                                           const struct authority *authority)
{
    struct run_settings settings = {0};
    const struct section root = {pool, &settings, "", policy->doc};
    const bool has_proxy =
        authority_has(authority, CAPABILITY_HTTP) || authority_has(authority, CAPABILITY_MIRROR);
    add_data_loss(root, &policy->data_loss, has_proxy);
    add_trust(root, policy, request->risk);
    add_isolation(root, policy, request, authority->tenant);
    add_kubernetes(root, policy, request, authority->tenant);
    add_runtime(root, authority->runtime);
    if (has_proxy)
        add_egress(root, &policy->egress);
    for (size_t i = 0; i < authority->grants.count; i++)
        add_grant(root, policy, &authority->grants.items[i]);
    add_artifacts(root, &policy->artifacts);
    if (request->session)
        add_sessions(root, &policy->sessions, request->is_live);
    add_amount(root, "retain_output", MEET_SAME, policy->retain_output_ms ?: -1, UNIT_MILLISECONDS);
    add_amount(root, "retain_contracts", MEET_SAME, policy->retain_contracts_ms ?: -1,
               UNIT_MILLISECONDS);
    add_text(root, "attach", policy->attach == ATTACH_DENY ? "deny" : NULL);
    return settings;
}

void demands_put(struct pool *pool, json_t *contract, const struct policy *policy,
                 const struct request *request, const struct authority *authority)
{
    const struct run_settings settings = run_settings_of(pool, policy, request, authority);
    json_t *demands = NULL;
    for (size_t i = 0; i < settings.count; i++) {
        const struct run_setting *setting = &settings.items[i];
        if (!setting->is_demanded || (setting->tier && setting->tier < authority->tier))
            continue;
        demands = demands ? demands : put_object(contract, "demands");
        put(demands, setting->field, json_incref(setting->value));
    }
}

/* The first element of `list` that `other` lacks, or NULL. */
static const json_t *first_missing(const json_t *list, const json_t *other)
{
    json_auto_t *present = json_object();
    for (size_t i = 0; i < json_array_size(other); i++)
        put(present, json_string_value(json_array_get(other, i)) ?: "", json_true());
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_object_get(present, json_string_value(json_array_get(list, i)) ?: ""))
            return json_array_get(list, i);
    return NULL;
}

static int rank_of_action(const json_t *action)
{
    return name_index(data_loss_action_names, DATA_LOSS_ACTION_COUNT,
                      json_string_value(action) ?: "");
}

static bool is_met(const struct run_setting *own, const json_t *demand)
{
    if (!own->value || json_typeof(own->value) != json_typeof(demand))
        return false;
    switch (own->rule) {
    case MEET_AT_MOST:
        return json_integer_value(own->value) <= json_integer_value(demand);
    case MEET_AT_LEAST:
        return json_integer_value(own->value) >= json_integer_value(demand);
    case MEET_AS_STRICT_AN_ACTION:
        return rank_of_action(demand) >= 0 && rank_of_action(own->value) >= rank_of_action(demand);
    case MEET_ALL_OF:
        return !first_missing(demand, own->value);
    case MEET_ONLY_OF:
        return !first_missing(own->value, demand);
    default:
        return json_equal(own->value, demand);
    }
}

static const char *show(struct pool *pool, const json_t *value, enum unit unit)
{
    if (json_is_integer(value))
        return pool_strdup(pool, quantity_format(json_integer_value(value), unit).text);
    if (json_is_string(value))
        return pool_printf(pool, "%.100s", json_string_value(value));
    return json_is_true(value) ? "true" : json_is_false(value) ? "false" : "something else";
}

/* How the runner's setting falls short, as the end of "this runner's policy ...". */
static const char *shortfall(struct pool *pool, const struct run_setting *own, const json_t *demand)
{
    if (!own->value)
        return "does not set it";
    if (own->rule == MEET_ALL_OF)
        return pool_printf(pool, "lacks %s", show(pool, first_missing(demand, own->value), 0));
    if (own->rule == MEET_ONLY_OF)
        return pool_printf(pool, "also has %s", show(pool, first_missing(own->value, demand), 0));
    return pool_printf(pool, "has %s in place of %s", show(pool, own->value, own->unit),
                       show(pool, demand, own->unit));
}

static const struct run_setting *find(const struct run_settings *settings, const char *field)
{
    for (size_t i = 0; i < settings->count; i++)
        if (strcmp(settings->items[i].field, field) == 0)
            return &settings->items[i];
    return NULL;
}

bool demands_check(struct pool *pool, json_t *demands, const struct policy *policy,
                   const struct request *request, const struct authority *authority, enum tier tier,
                   struct error *err)
{
    enum { OTHERS_SHOWN_BYTES = 300 };
    if (json_object_size(demands) == 0)
        return true;
    const struct run_settings settings = run_settings_of(pool, policy, request, authority);
    const char *first = NULL;
    const char *why = NULL;
    AUTO_BUF struct buf others = {0};
    const char *field;
    json_t *demand;
    json_object_foreach (demands, field, demand) {
        const struct run_setting *own = find(&settings, field);
        if (own && ((own->tier && own->tier != tier) || is_met(own, demand)))
            continue;
        if (!first) {
            first = field;
            why = own ? shortfall(pool, own, demand) : "has no such setting for this run";
        } else if (others.len < OTHERS_SHOWN_BYTES) {
            buf_printf(&others, "%s%.100s", others.len ? ", " : "; it also falls short in ", field);
        }
    }
    return !first ||
           fail(err, REASON_POLICY,
                "%.200s: the policy that sealed this contract demands it, but %s %s%s" FIX_MARK
                "give the runner that policy too, with --policy or SBX_POLICY",
                first, policy->path ? "this runner's policy" : "this runner's built-in policy", why,
                buf_text(&others));
}
