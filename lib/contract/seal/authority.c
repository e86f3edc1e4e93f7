#include "contract/seal/authority.h"

#include <inttypes.h>
#include <string.h>

bool waivers_check(const struct policy *policy, const struct strings *waive, struct error *err)
{
    for (size_t i = 0; policy->lint.lists_waivable && i < waive->count; i++)
        if (!strings_have(&policy->lint.waivable, waive->items[i]))
            return fail(err, REASON_POLICY, "waive: the policy does not let %s be waived",
                        waive->items[i]);
    return true;
}

static bool find_tenant(const struct policy *policy, const struct identity *who,
                        const struct tenant **out, struct error *err)
{
    const struct tenant *tenant = *out = policy_tenant(policy, who->tenant_id);
    if (!policy_check_tenant(policy, who->tenant_id, err))
        return false;
    if (!tenant || tenant_has_subject(tenant, who->subject))
        return true;
    if (!who->subject)
        return fail(err, REASON_POLICY, "subject: the tenant \"%s\" needs one; give --subject",
                    tenant->id);
    return fail(err, REASON_POLICY, "subject: \"%s\" may not act for the tenant \"%s\"",
                who->subject, tenant->id);
}

bool tenant_holds(const struct tenant *tenant, const struct capability *capability)
{
    if (!tenant || capability->is_operators)
        return true;
    return tenant->lists_capabilities ? strings_have(&tenant->capabilities, capability->name)
                                      : capability->kind == CAPABILITY_LANGUAGE;
}

static bool grant(struct pool *pool, const char *subject, const char *name, struct authority *out,
                  struct error *err)
{
    const struct policy *policy = out->policy;
    const struct capability *capability = policy_capability(policy, name);
    if (!capability)
        return fail(err, REASON_POLICY, "capabilities: the policy does not define \"%.128s\"",
                    name);
    if (!tenant_holds(out->tenant, capability))
        return fail(err, REASON_POLICY,
                    "capabilities: the policy does not give %s to the tenant \"%s\"", name,
                    out->tenant->id);
    if (!subject_has_role_for(policy, out->tenant, subject, capability))
        return fail(err, REASON_POLICY,
                    "capabilities: no role that \"%s\" has in the tenant \"%s\" gives %s", subject,
                    out->tenant->id, name);
    for (size_t i = 0; capability->data.path && i < out->grants.count; i++) {
        const struct capability *other = &out->grants.items[i];
        if (other->data.path && strcmp(other->data.path, capability->data.path) == 0)
            return fail(err, REASON_POLICY, "capabilities: %s and %s would both be at %s",
                        other->name, name, other->data.path);
    }
    POOL_PUSH(pool, &out->grants, *capability);
    return true;
}

static bool grant_all(struct pool *pool, const struct policy *policy, struct request *request,
                      struct authority *out, struct error *err)
{
    struct strings names = {0};
    strings_add(pool, &names, language_capability(pool, request->language));
    strings_add_all(pool, &names, &request->capabilities);
    if (!packages_parse(pool, request, out->runtime, &out->packages, err) ||
        !packages_admit(pool, policy, &out->packages, &names, err))
        return false;
    strings_sort(&names);
    request->capabilities = (struct strings){0};
    for (size_t i = 0; i < names.count; i++) {
        if (i > 0 && strcmp(names.items[i], names.items[i - 1]) == 0)
            continue;
        strings_add(pool, &request->capabilities, names.items[i]);
        if (!grant(pool, request->identity.subject, names.items[i], out, err))
            return false;
    }
    return true;
}

/* Returns what the risk would be without a waiver. */
static enum risk settle_risk(struct request *request, const struct authority *authority)
{
    static const enum risk risk_of[EFFECT_END] = {
        [EFFECT_READ] = RISK_LOW,
        [EFFECT_WRITE] = RISK_MEDIUM,
        [EFFECT_DELETE] = RISK_HIGH,
        [EFFECT_IRREVERSIBLE] = RISK_CRITICAL,
    };
    for (size_t i = 0; i < authority->grants.count; i++) {
        const struct capability *capability = &authority->grants.items[i];
        request->effect = MAX(request->effect, capability->effect);
        if (capability->http.credential)
            request->risk = MAX(request->risk, RISK_MEDIUM);
    }
    const enum risk unwaived = MAX(request->risk, risk_of[request->effect]);
    request->risk = request->waive.count > 0 ? MAX(unwaived, RISK_MEDIUM) : unwaived;
    return unwaived;
}

static bool settle_assertions(struct request *request, const struct authority *authority,
                              struct error *err)
{
    const char *networked = NULL;
    for (size_t i = 0; i < authority->grants.count; i++)
        if (authority->grants.items[i].kind == CAPABILITY_HTTP ||
            authority->grants.items[i].kind == CAPABILITY_CIDR)
            networked = authority->grants.items[i].name;
    if (networked && request->network == NETWORK_DENY)
        return fail(err, REASON_POLICY, "network: \"deny\" contradicts the capability %s",
                    networked);
    request->network = networked ? NETWORK_CAPABILITIES : NETWORK_DENY;
    request->filesystem = FILESYSTEM_WORKSPACE_ONLY;
    if (request->install.count > 0 && request->packages == PACKAGES_NONE)
        return fail(err, REASON_POLICY, "packages: \"none\" contradicts install");
    if (!request->packages)
        request->packages = request->install.count > 0 ? PACKAGES_MIRROR_ONLY : PACKAGES_NONE;
    return true;
}

struct ceiling {
    int64_t value; /* 0: none */
    const char *owner_kind;
    const char *owner;
};

static void lower(struct ceiling *ceiling, struct ceiling other)
{
    if (other.value && (!ceiling->value || other.value < ceiling->value))
        *ceiling = other;
}

static struct ceiling lowest_ceiling(const struct policy *policy, enum risk risk,
                                     const struct authority *authority, enum limit limit)
{
    const struct runtime *runtime = authority->runtime;
    const struct tenant *tenant = authority->tenant;
    const struct risk_level *level = &policy->levels[risk];
    const enum risk origin = level->ceiling_origins[limit];
    struct ceiling ceiling = {level->ceilings.of[limit], origin == risk ? "risk" : "risks from",
                              risk_names[origin]};
    lower(&ceiling, (struct ceiling){runtime->ceilings.of[limit], "language", runtime->language});
    if (tenant)
        lower(&ceiling, (struct ceiling){tenant->ceilings.of[limit], "tenant", tenant->id});
    for (size_t i = 0; i < authority->grants.count; i++) {
        const struct capability *held = &authority->grants.items[i];
        lower(&ceiling, (struct ceiling){held->ceilings.of[limit], "capability", held->name});
    }
    return ceiling;
}

/* Unset CPU time is unbounded, but an unset start timeout is within the wall clock. */
static bool is_unbounded(enum limit limit, int64_t value)
{
    return !value && limit != LIMIT_START_TIMEOUT;
}

/* A waiver raises the risk, but lowers no default. */
static int64_t default_limit(const struct policy *policy, enum risk risk, enum risk unwaived,
                             enum limit limit)
{
    const int64_t own = policy->levels[risk].defaults.of[limit];
    const int64_t usual = policy->levels[unwaived].defaults.of[limit];
    return is_unbounded(limit, own) || is_unbounded(limit, usual) ? 0 : MAX(own, usual);
}

/* What a request asks for is refused if it is too much. Only a default gives way to a ceiling. */
static bool settle_limit(const struct policy *policy, struct request *request,
                         const struct authority *authority, enum risk unwaived, enum limit limit,
                         struct error *err)
{
    const struct limit_spec *spec = &limit_specs[limit];
    struct ceiling ceiling = lowest_ceiling(policy, request->risk, authority, limit);
    int64_t *value = &request->limits.of[limit];
    if (ceiling.value && *value > ceiling.value)
        return fail(err, REASON_POLICY,
                    "%s: %s is above the ceiling of %s that the policy sets for %s %s", spec->field,
                    limit_format(&request->limits, limit).text,
                    quantity_format(ceiling.value, spec->range.unit).text, ceiling.owner_kind,
                    ceiling.owner);
    if (*value)
        return true;
    *value = default_limit(policy, request->risk, unwaived, limit);
    if (ceiling.value && (is_unbounded(limit, *value) || *value > ceiling.value))
        *value = ceiling.value;
    return true;
}

/* Only a cluster has machines to choose from and NetworkPolicies, so a placement or a range of
 * addresses makes any risk a pod's work. */
static bool settle_tier(struct pool *pool, const struct policy *policy,
                        const struct request *request, struct authority *out, struct error *err)
{
    bool is_placed = request->arch || request->gpus;
    out->tier = is_placed || authority_has(out, CAPABILITY_CIDR)
                    ? TIER_POD
                    : policy->levels[request->risk].tier;
    if (request->arch && !policy->kubernetes.allows_arch[request->arch])
        return fail(err, REASON_POLICY,
                    "placement.arch: %s is not among the policy's kubernetes.architectures",
                    arch_names[request->arch]);
    int64_t max_gpus = request->gpus ? policy_pod_place(pool, policy, out->tenant).max_gpus : 0;
    return request->gpus <= max_gpus ||
           fail(err, REASON_POLICY,
                "placement.gpus: %" PRId64 " is above the policy's max_gpus of %" PRId64,
                request->gpus, max_gpus);
}

bool authority_derive(struct pool *pool, const struct policy *policy, struct request *request,
                      struct authority *out, struct error *err)
{
    policy = policy_for_tenant(policy, request->identity.tenant_id);
    *out =
        (struct authority){.runtime = policy_runtime(policy, request->language), .policy = policy};
    if (!find_tenant(policy, &request->identity, &out->tenant, err) ||
        !waivers_check(policy, &request->waive, err) ||
        !grant_all(pool, policy, request, out, err) || !settle_assertions(request, out, err) ||
        !artifact_rules_settle(pool, policy, &request->artifacts, err))
        return false;
    if (request_source_session(request) && policy->sessions.max_count == 0)
        return fail(err, REASON_POLICY, "%s: the policy's sessions.max_count is 0",
                    request->session ? "session" : "from_session");
    if (request->is_live && policy->sessions.max_live == 0)
        return fail(err, REASON_POLICY, "live: the policy's sessions.max_live is 0");
    const enum risk unwaived = settle_risk(request, out);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (!settle_limit(policy, request, out, unwaived, limit, err))
            return false;
    return settle_tier(pool, policy, request, out, err);
}

bool authority_has(const struct authority *authority, enum capability_kind kind)
{
    for (size_t i = 0; i < authority->grants.count; i++)
        if (authority->grants.items[i].kind == kind)
            return true;
    return false;
}

static void put_http_rules(json_t *rules, const struct http_rules *http)
{
    put_strings(rules, "hosts", &http->hosts);
    put_strings(rules, "methods", &http->methods);
    put_strings(rules, "paths", &http->paths);
    for (size_t i = 0; i < HTTP_BUDGET_COUNT; i++)
        if (http->budgets[i])
            put_integer(rules, http_budget_fields[i], http->budgets[i]);
    if (http->credential)
        put_text(rules, "credential", http->credential);
    if (http->allows_private)
        put(rules, "allow_private", json_true());
    if (http->allows_websocket)
        put(rules, "websocket", json_true());
}

static void put_cidr_rules(json_t *rules, const struct cidr_rules *cidr)
{
    put_strings(rules, "cidrs", &cidr->cidrs);
    json_t *ports = put_array(rules, "ports");
    for (size_t i = 0; i < cidr->ports.count; i++) {
        json_t *port = append_object(ports);
        put_text(port, "protocol", cidr->ports.items[i].protocol);
        put_integer(port, "port", cidr->ports.items[i].number);
    }
}

json_t *authority_grants(const struct authority *authority)
{
    json_t *grants = json_object();
    for (size_t i = 0; i < authority->grants.count; i++) {
        const struct capability *capability = &authority->grants.items[i];
        json_t *rules = put_object(grants, capability->name);
        if (capability->kind == CAPABILITY_HTTP || capability->kind == CAPABILITY_MIRROR)
            put_http_rules(rules, &capability->http);
        if (capability->kind == CAPABILITY_MIRROR)
            put(rules, "build_hooks", json_boolean(capability->mirror.runs_build_hooks));
        if (capability->kind == CAPABILITY_CIDR)
            put_cidr_rules(rules, &capability->cidr);
        if (capability->kind == CAPABILITY_DATA)
            put_text(rules, "path", capability->data.path);
    }
    return grants;
}
