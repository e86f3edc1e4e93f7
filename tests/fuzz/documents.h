/* What the fuzzers of documents share. */
#pragma once

#include "contract/result/render.h"
#include "contract/result/result.h"
#include "core/base/text.h"
#include "core/json/stream.h"
#include "fuzzer.h"

/* One with a capability of each kind, a ceiling and tenants, so that inputs reach every rule. */
static inline const struct policy *sample_policy(void)
{
    static const char text[] =
        "capabilities:\n"
        "  http.write:notes: {hosts: [notes.example], methods: [POST], credential: key}\n"
        "  data.read:sales: {mount: /srv/sales, ceilings: {cpu_time_ms: 5s}}\n"
        "credentials: {key: {from_env: KEY}}\n"
        "tenants:\n"
        "  default:\n"
        "  team: {subjects: [ci], capabilities: [python.execute, http.write:notes, "
        "data.read:sales]}\n";
    static struct pool pool;
    static struct policy policy;
    struct error err;
    if (!policy.doc)
        require(policy_parse(&pool, bytes_of(text), "/", &policy, &err), err.message);
    return &policy;
}

/* `doc` as the next tool in a pipe reads it. On the way, its text form is checked too. */
static inline json_t *pass_on(struct pool *pool, json_t *doc)
{
    AUTO_BUF struct buf text = {0};
    render_document(&text, doc, FORMAT_TEXT);
    for (size_t i = 0; i < text.len; i++)
        require((uint8_t)text.data[i] >= ' ' || text.data[i] == '\n' || text.data[i] == '\t',
                "text holds no control character");

    struct error err;
    buf_resize(&text, 0);
    render_document(&text, doc, FORMAT_JSON);
    json_t *read = doc_keep(pool, stream_parse_one(buf_bytes(&text), &err));
    require(read, err.message);
    return read;
}

/* Whatever a request says, it ends as a refusal, or as a contract that a runner admits. */
static inline void seal_and_admit(struct pool *pool, struct request *request)
{
    const struct seal_terms terms = {.ttl_ms = CONTRACT_DEFAULT_TTL_MS};
    struct result refusal = result_new(request->identity);
    struct lint_report lint;
    json_t *doc = contract_seal(pool, sample_policy(), request, &terms, &lint, &refusal.ending);
    if (!doc) {
        refusal.lint = refusal.ending.reason == REASON_LINT ? &lint : NULL;
        require(result_status(&refusal) == STATUS_REJECTED, "a refusal has a refusal's reason");
        pass_on(pool, doc_keep(pool, result_document(&refusal)));
        return;
    }
    struct contract contract;
    struct authority authority;
    struct error err;
    doc = pass_on(pool, doc);
    require(contract_check_digest(doc, &err) && contract_open(pool, doc, &contract, &err) &&
                contract_verify(pool, sample_policy(), &contract, &authority, &err),
            err.message);
}
