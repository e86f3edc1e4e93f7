/* The settings of a policy that bear on one run and that only its runner can apply. The others are
 * checked at sealing, or are in the contract: limits, tier, grants, tenants, lint. */
#pragma once

#include "contract/seal/authority.h"

/* When a runner's value is as strict as the sealer's. */
enum setting_rule {
    MEET_SAME,
    MEET_AT_MOST,
    MEET_AT_LEAST,
    MEET_AS_STRICT_AN_ACTION,
    MEET_ALL_OF,
    MEET_ONLY_OF,
};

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

/* `authority` is what `policy` gives `request`. */
struct run_settings run_settings_of(struct pool *pool, const struct policy *policy,
                                    const struct request *request,
                                    const struct authority *authority);
