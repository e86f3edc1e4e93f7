#include "run/pool/default_sandbox.h"

#include "run/job/sandbox.h"

/* For modules that are to be imported at once, where a request must name its tenant. */
static struct sandbox_spec spec_for_first_tenant(const struct policy *policy)
{
    const struct tenant *tenant = policy->tenants.count > 0 ? policy->tenants.items : NULL;
    const struct risk_level *level = &policy->levels[RISK_LOW];
    return (struct sandbox_spec){tenant ? tenant->id : "default",
                                 {level->tier, policy_runtime(policy, "python"), tenant},
                                 level->defaults,
                                 RISK_LOW};
}

struct sandbox *default_sandbox_plan(struct pool *pool, struct backend *backend, struct error *err)
{
    const struct policy *policy = backend->policy;
    struct request request = {.code = bytes_of("")};
    struct authority authority;
    struct sandbox_spec spec;
    if (request_complete(pool, policy, &request, err) &&
        authority_derive(pool, policy, &request, &authority, err))
        spec = sandbox_spec_for(&request, &authority);
    else if (policy_runtime(policy, "python")->preload.count > 0)
        spec = spec_for_first_tenant(policy);
    else
        return NULL;
    struct sandbox *sandbox = backend->plan(backend, pool, &spec, err);
    if (sandbox && backend->classify)
        backend->classify(sandbox);
    return sandbox;
}
