/* What a runner reads: a contract, or a result to pass on. */
#include <string.h>

#include "contract/approval/review.h"
#include "contract/seal/demands.h"
#include "documents.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    struct error err;
    json_t *doc = doc_keep(&pool, stream_parse_one((struct bytes){(const char *)data, len}, &err));
    if (!doc)
        return 0;
    require(json_equal(doc, pass_on(&pool, doc)), "a document is passed on unchanged");
    (void)!result_exit_code(doc, &(enum exit_code){0}, &err);

    /* Anyone can compute a digest, so what follows must hold without one. */
    (void)!contract_check_digest(doc, &err);
    struct contract contract;
    if (!contract_open(&pool, doc, &contract, &err))
        return 0;
    struct gate gate = {&pool, &sample_policy()->trust, &contract, "state_id"};
    AUTO_BUF struct buf review = {0};
    if (contract.digest && gate_open(&gate, doc, &err) && gate.signatures.count > 0)
        review_add(&review, &gate, doc);
    require(!strpbrk(buf_text(&review), "\x1b\r\b"), "an approver's terminal is not steered");
    struct request again = contract_retry(&contract);
    seal_and_admit(&pool, &again);
    struct authority authority;
    if (contract_verify(&pool, sample_policy(), &contract, &authority, &err))
        (void)!demands_check(&pool, contract.demands, sample_policy(), &contract.request,
                             &authority, contract.tier, &err);
    (void)!contract_check_expiry(&contract, &err);
    return 0;
}
