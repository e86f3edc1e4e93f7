/* Makes a contract. It is apart from reading one, so that runners do not link the front ends. */
#include <inttypes.h>

#include "contract/seal/contract.h"
#include "contract/seal/demands.h"
#include "contract/seal/lint.h"
#include "core/base/clock.h"

static bool check_findings(const struct lint_report *lint, const struct strings *waived,
                           struct error *err)
{
    const struct lint_finding *first = report_first_blocking(lint, waived);
    if (!first)
        return true;
    size_t count = 0;
    for (size_t i = 0; i < lint->findings.count; i++)
        count += finding_blocks(&lint->findings.items[i], waived);
    return fail(err, REASON_LINT, "%.200s:%" PRIu32 ":%" PRIu32 ": %.700s (%s%s)", first->file.path,
                first->line, first->column, first->message, class_names[first->rule->class],
                count > 1 ? "; lint.findings has more to fix" : "");
}

json_t *contract_seal(struct pool *pool, const struct policy *policy, struct request *request,
                      const struct seal_terms *terms, struct lint_report *lint, struct error *err)
{
    const struct limits asked = request->limits;
    struct authority authority;
    policy = policy_for_tenant(policy, request->identity.tenant_id);
    if (!request_complete(pool, policy, request, err) ||
        !authority_derive(pool, policy, request, &authority, err) ||
        !request_lint(pool, policy, request, lint, err) ||
        !check_findings(lint, &request->waive, err))
        return NULL;
    /* Only a session needs these, and without them equal directories give equal manifests. */
    for (size_t i = 0; !request_source_session(request) && i < request->files.count; i++)
        request->files.items[i].source = NULL;
    manifest_hash(&request->files);
    manifest_hash(&request->inputs);
    struct sha256 code = manifest_code_sha256(&request->files, &request->command);
    int64_t now = unix_ms();

    json_t *doc = doc_keep(pool, doc_new("contract"));
    request_put_fields(doc, request, FORM_CONTRACT);
    put_text(doc, "tier", tier_names[authority.tier]);
    put(doc, "grants", authority_grants(&authority));
    demands_put(pool, doc, policy, request, &authority);
    json_t *defaulted = put_array(doc, "defaulted");
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (!asked.of[i])
            json_array_append_new(defaulted, json_string(limit_specs[i].field));
    if (!terms->ttl_ms)
        json_array_append_new(defaulted, json_string("expires_at"));
    report_put(put_object(doc, "lint"), lint);
    put_text(doc, "code_sha256", code.hex);
    policy_stamp_put(doc, "policy", &policy->stamp);
    if (terms->retry_of)
        put_text(doc, "retry_of", terms->retry_of);
    put_time(doc, "created_at", now);
    put_time(doc, "expires_at", now + (terms->ttl_ms ? terms->ttl_ms : CONTRACT_DEFAULT_TTL_MS));

    struct sha256 hash;
    if (!contract_hash(doc, &hash, err))
        return NULL;
    put_text(doc, "digest", pool_printf(pool, DIGEST_PREFIX "%s", hash.hex));
    return doc;
}
