/* Whose pods go to a namespace, and what its admission must therefore allow each of them. */
#pragma once

#include "contract/policy/policy.h"

/* What the pods of --check have for a tenant, where the policy lists its tenants. */
#define CHECK_TENANT "sbx-check"
enum { CHECK_CPU_MILLIS = 500, CHECK_MEMORY_BYTES = 128 * MIB };

struct namespace_user {
    const struct policy *policy; /* the tenant's outcome */
    const struct tenant *tenant; /* NULL: any where none is listed, and otherwise --check */
};

struct namespace_users {
    struct namespace_user *items;
    size_t count;
};

/* At least one, for a name from manifests_namespaces. */
struct namespace_users places_users(struct pool *pool, const struct policy *policy,
                                    const char *home, const char *namespace);

/* The most that any of the user's contracts can have. */
int64_t places_ceiling(struct namespace_user user, enum limit limit);

struct container_bounds {
    int64_t cpu_millis;
    int64_t memory_mib;
};

/* Of the largest pod that the user can have. */
struct container_bounds places_bounds(struct namespace_user user);

/* The CEL expression for the variable `places` of share/kubernetes/setup.yaml. */
const char *places_expression(struct pool *pool, struct namespace_users users);
