/* A contract: a request with its authority spelled out, under a digest. */
#pragma once

#include "contract/lint/report.h"
#include "contract/seal/authority.h"

struct contract {
    struct request request;
    bool is_default[LIMIT_COUNT]; /* the policy chose this limit, not the request */
    enum tier tier;
    json_t *grants;
    json_t *demands; /* NULL: none */
    json_t *lint;
    struct sha256 code_sha256;
    struct policy_stamp policy;
    int64_t created_at_ms;
    int64_t expires_at_ms;
    bool has_default_ttl;
    int64_t queued_at_ms; /* a runner sets this: since when it has only waited its turn */
    const char *retry_of;
    const char *digest;
    bool needs_approval; /* by its risk or its demands; contract_verify adds the runner's policy */
};

#define DIGEST_PREFIX "sha256:"
#define CONTRACT_DEFAULT_TTL_MS INT64_C(3600000)
extern const struct range contract_ttl_range;

struct seal_terms {
    int64_t ttl_ms; /* 0: the default */
    const char *retry_of;
};

/* Completes `request`, holds it against the policy, lints it, and returns the document, kept in the
 * pool. After a refusal for REASON_LINT, `lint` has the findings. */
json_t *contract_seal(struct pool *pool, const struct policy *policy, struct request *request,
                      const struct seal_terms *terms, struct lint_report *lint, struct error *err);
/* Of all that the digest covers. */
MUST_USE bool contract_hash(json_t *doc, struct sha256 *hash, struct error *err);

/* Whether `doc` is a contract whose digest fits it. The files' content is not looked at. */
MUST_USE bool contract_check_digest(json_t *doc, struct error *err);
/* Reads a contract whose digest was checked, and hashes its files again. `out` borrows `doc`. */
MUST_USE bool contract_open(struct pool *pool, json_t *doc, struct contract *out,
                            struct error *err);
/* Derives the authority again, and refuses a contract that says anything else. */
MUST_USE bool contract_verify(struct pool *pool, const struct policy *policy,
                              struct contract *contract, struct authority *out, struct error *err);
/* Waiting its turn does not count against the default TTL, unless it needs an approval. */
MUST_USE bool contract_check_expiry(const struct contract *contract, struct error *err);

/* Its risk, less what its waivers may account for. */
enum risk contract_unwaived_risk(const struct contract *contract);
/* The request for another try: a new id, and the policy's defaults taken afresh. */
struct request contract_retry(const struct contract *contract);
