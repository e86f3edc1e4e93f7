/* A policy file. What --print-policy shows of it must load as the same policy. */
#include <string.h>

#include "core/json/yaml.h"
#include "documents.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    struct error err;
    struct policy policy;
    if (!policy_parse(&pool, (struct bytes){(const char *)data, len}, "/etc/sbx", &policy, &err))
        return 0;

    AUTO_BUF struct buf printed = {0};
    struct policy again;
    yaml_add(&printed, policy.doc);
    require(policy_parse(&pool, buf_bytes(&printed), "/", &again, &err), err.message);
    require(strcmp(policy.stamp.sha256.hex, again.stamp.sha256.hex) == 0,
            "a printed policy has the same hash");

    for (size_t i = 0; i < MIN(policy.tenants.count, 4); i++) {
        json_auto_t *outcome = policy_tenant_document(&policy, &policy.tenants.items[i]);
        AUTO_BUF struct buf text = {0};
        yaml_add(&text, outcome);
        require(policy_parse(&pool, buf_bytes(&text), "/", &again, &err), err.message);
    }

    struct request request = {.code = bytes_of("print(1)")};
    (void)contract_seal(&pool, &policy, &request, &(struct seal_terms){.ttl_ms = 1},
                        &(struct lint_report){0}, &err);
    return 0;
}
