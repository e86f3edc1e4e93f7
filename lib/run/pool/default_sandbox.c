#include "run/pool/default_sandbox.h"

#include "run/job/sandbox.h"

/* For modules that are to be imported at once, where a request must name its tenant. */
static bool spec_for_first_tenant(const struct policy *policy, struct sandbox_spec *out)
{
    const struct tenant *tenant = NULL;
    for (size_t i = 0; !tenant && i < policy->tenants.count; i++)
        tenant = policy->tenants.items[i].is_suspended ? NULL : &policy->tenants.items[i];
    const char *id = tenant ? tenant->id : DEFAULT_TENANT;
    policy = policy_for_tenant(policy, id);
    const struct risk_level *level = &policy->levels[RISK_LOW];
    *out = (struct sandbox_spec){
        id,
        {level->tier, policy_runtime(policy, "python"), tenant, .policy = policy},
        level->defaults,
        RISK_LOW};
    return tenant || !policy->lists_tenants;
}

struct sandbox *default_sandbox_plan(struct pool *pool, struct backend *backend,
                                     const struct policy *policy, struct error *err)
{
    struct request request = {.code = bytes_of("")};
    struct authority authority;
    struct sandbox_spec spec;
    if (request_complete(pool, policy, &request, err) &&
        authority_derive(pool, policy, &request, &authority, err))
        spec = sandbox_spec_for(&request, &authority);
    else if (policy_runtime(policy, "python")->preload.count == 0 ||
             !spec_for_first_tenant(policy, &spec))
        return NULL;
    struct sandbox *sandbox = backend->plan(backend, pool, &spec, err);
    if (sandbox && backend->classify)
        backend->classify(sandbox);
    return sandbox;
}
