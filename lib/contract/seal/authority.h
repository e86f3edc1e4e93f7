/* What a policy allows a request. sbx-contract derives it, and every runner derives it again. */
#pragma once

#include "contract/request/packages.h"

struct authority {
    enum tier tier;
    const struct runtime *runtime;
    const struct tenant *tenant; /* NULL where the policy lists none */
    struct {
        struct capability *items;
        size_t count;
    } grants;
    struct package_list packages;
    const struct policy *policy; /* the tenant's outcome, of which all the above is a part */
};

/* Takes a complete request, and fills in its effect, risk, assertions and limits. */
MUST_USE bool authority_derive(struct pool *pool, const struct policy *policy,
                               struct request *request, struct authority *out, struct error *err);

/* Whether the tenant, which may be NULL, could be granted it. */
bool tenant_holds(const struct tenant *tenant, const struct capability *capability);
bool authority_has(const struct authority *authority, enum capability_kind kind);

/* Whether the policy lets a request waive these classes, which waivers_expand has checked. */
MUST_USE bool waivers_check(const struct policy *policy, const struct strings *waive,
                            struct error *err);

/* A contract's `grants`: names and numbers, and nothing of the host. */
json_t *authority_grants(const struct authority *authority);
