#include "contract/seal/contract.h"

#include <string.h>

#include "contract/seal/demands.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/json/canonical.h"
#include "state/backlog.h"

const struct range contract_ttl_range = {UNIT_MILLISECONDS, 1, CONTRACT_DEFAULT_TTL_MS * 24 * 30};

static void drop_content(json_t *covered, const char *key)
{
    const json_t *files = json_object_get(covered, key);
    if (!json_is_array(files))
        return;
    json_t *entries = json_array();
    for (size_t i = 0; i < json_array_size(files); i++) {
        json_t *entry = json_copy(json_array_get(files, i));
        json_object_del(entry, "content");
        json_object_del(entry, "content_base64");
        json_array_append_new(entries, entry);
    }
    put(covered, key, entries);
}

bool contract_hash(json_t *doc, struct sha256 *hash, struct error *err)
{
    json_auto_t *covered = json_copy(doc);
    json_object_del(covered, "digest");
    json_object_del(covered, "signatures");
    json_object_del(covered, "approvals");
    drop_content(covered, "files");
    drop_content(covered, "inputs");
    return canonical_sha256(covered, hash, err);
}

bool contract_check_digest(json_t *doc, struct error *err)
{
    const struct node root = {.value = doc};
    if (!doc_text(doc, "kind") || doc_is(doc, "request"))
        return fail(err, REASON_BAD_INPUT,
                    "this is not a contract; pass a request through sbx-contract first");
    const char *digest = NULL;
    struct sha256 hash;
    if (!read_envelope(&root, "contract", err) || !read_required(FIELD(&root, "version"), err) ||
        !read_text(FIELD(&root, "digest"), &digest, err) || !contract_hash(doc, &hash, err))
        return false;
    if (digest && starts_with(digest, DIGEST_PREFIX) &&
        strcmp(digest + strlen(DIGEST_PREFIX), hash.hex) == 0)
        return true;
    return fail(err, REASON_DIGEST,
                "the contract was changed after it was sealed; make a new one with sbx-contract");
}

static bool check_sha256(const char *text, struct error *err)
{
    return is_sha256_hex(text) || fail(err, REASON_BAD_INPUT, "expected a SHA-256 in hex");
}

/* Those that a request may leave out. */
static bool require_fields(const struct node *root, struct error *err)
{
    static const char *const required[] = {"execution_id", "tenant_id", "language",
                                           "effect",       "risk",      "network"};
    for (size_t i = 0; i < LEN(required); i++)
        if (!read_required(FIELD(root, required[i]), err))
            return false;
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (!limit_specs[i].is_optional && !read_required(FIELD(root, limit_specs[i].field), err))
            return false;
    return true;
}

bool contract_open(struct pool *pool, json_t *doc, struct contract *out, struct error *err)
{
    struct strings defaulted = {0};
    const char *code_hash = "";
    const char *policy_hash = "";
    const char *file_hash = "";
    const struct doc_field stamp[] = {
        {"version", .text = &out->policy.version, .is_required = true},
        {"sha256", .text = &policy_hash, .check = check_sha256, .is_required = true},
        {"file_sha256", .text = &file_hash, .check = check_sha256},
    };
    const struct doc_field own_fields[] = {
        {"tier", .choice = &out->tier, .choices = NAMES(tier_names), .is_required = true},
        {"grants", .is_required = true},
        {"defaulted", .list = &defaulted},
        {"code_sha256", .text = &code_hash, .check = check_sha256, .is_required = true},
        {"policy", .members = FIELDS(stamp), .is_required = true},
        {"retry_of", .text = &out->retry_of},
        {"created_at", .time_ms = &out->created_at_ms, .is_required = true},
        {"expires_at", .time_ms = &out->expires_at_ms, .is_required = true},
        {"digest", .text = &out->digest},
        {"signatures"},
        {"approvals"},
        {"demands"},
    };
    const struct node root = {.value = doc};
    *out = (struct contract){.grants = json_object_get(doc, "grants"),
                             .demands = json_object_get(doc, "demands"),
                             .lint = json_object_get(doc, "lint")};
    if (!request_read_fields(&(struct doc_reader){pool, err}, &root, FORM_CONTRACT,
                             FIELDS(own_fields), &out->request) ||
        !require_fields(&root, err) || !read_map(FIELD(&root, "demands"), READ_LIST_MAX, err))
        return false;
    memcpy(out->policy.sha256.hex, policy_hash, SHA256_HEX_LEN);
    memcpy(out->policy.file_sha256.hex, file_hash, strlen(file_hash));
    out->needs_approval = out->request.risk == RISK_CRITICAL ||
                          demands_have_approval(pool, out->demands, out->request.risk);
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        out->is_default[i] = strings_have(&defaulted, limit_specs[i].field);
    out->has_default_ttl = strings_have(&defaulted, "expires_at");
    /* A request's defaults would widen a contract that leaves these out. */
    out->request.artifacts.has_paths = true;
    if (!out->request.artifacts.select)
        out->request.artifacts.select = SELECT_ALL;

    out->code_sha256 = manifest_code_sha256(&out->request.files, &out->request.command);
    return strcmp(code_hash, out->code_sha256.hex) == 0 ||
           fail(err, REASON_DIGEST, "code_sha256: this is not the hash of the contract's code");
}

static bool differs(const char *field, const char *says, const char *derived, struct error *err)
{
    return fail(err, REASON_POLICY,
                "%s: the contract says %s, but this runner's policy makes it %s; seal it again "
                "under that policy",
                field, says, derived);
}

enum risk contract_unwaived_risk(const struct contract *contract)
{
    const struct request *request = &contract->request;
    return request->waive.count > 0 && request->risk == RISK_MEDIUM ? RISK_LOW : request->risk;
}

bool contract_verify(struct pool *pool, const struct policy *policy, struct contract *contract,
                     struct authority *out, struct error *err)
{
    struct request *sealed = &contract->request;
    if (!request_complete(pool, policy, sealed, err))
        return false;
    struct request derived = *sealed;
    derived.risk = contract_unwaived_risk(contract);
    if (!authority_derive(pool, policy, &derived, out, err))
        return false;
    if (derived.risk != sealed->risk)
        return differs("risk", risk_names[sealed->risk], risk_names[derived.risk], err);
    if (derived.effect != sealed->effect)
        return differs("effect", effect_names[sealed->effect], effect_names[derived.effect], err);
    if (out->tier > contract->tier)
        return differs("tier", tier_names[contract->tier], tier_names[out->tier], err);
    contract->needs_approval |= out->policy->levels[sealed->risk].needs_approval;

    int64_t cpu_time_ms = sealed->limits.of[LIMIT_CPU_TIME];
    if (!cpu_time_ms && derived.limits.of[LIMIT_CPU_TIME])
        return differs(limit_specs[LIMIT_CPU_TIME].field, "there is no limit",
                       limit_format(&derived.limits, LIMIT_CPU_TIME).text, err);
    json_auto_t *grants = authority_grants(out);
    if (!json_equal(grants, contract->grants))
        return fail(err, REASON_POLICY,
                    "grants: these are not what this runner's policy gives; seal the contract "
                    "again under that policy");
    if (contract->expires_at_ms > unix_ms() + contract_ttl_range.max + CONTRACT_DEFAULT_TTL_MS)
        return fail(err, REASON_POLICY, "expires_at: a contract cannot last more than 30 days");
    const struct node lint = {contract->lint, &(const struct node){0}, "lint"};
    return report_check_waived(&lint, &sealed->waive, err);
}

bool contract_check_expiry(const struct contract *contract, struct error *err)
{
    const bool may_wait =
        contract->queued_at_ms && contract->has_default_ttl && !contract->needs_approval;
    const int64_t now = unix_ms();
    return (may_wait ? MAX(contract->queued_at_ms, now - BACKLOG_MAX_MS) : now) <
               contract->expires_at_ms ||
           fail(err, REASON_EXPIRED,
                "the contract expired at %s; make a new one with sbx-contract --retry",
                timestamp_format(contract->expires_at_ms).text);
}

struct request contract_retry(const struct contract *contract)
{
    struct request request = contract->request;
    request.identity.execution_id = NULL;
    request.waive = (struct strings){0};
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (contract->is_default[i])
            request.limits.of[i] = 0;
    return request;
}
