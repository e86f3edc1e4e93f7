/* What an operator's command line adds to the policy. It can only add: denials, ceilings and all
 * else that the file says stay in force. */
#pragma once

#include "contract/policy/policy.h"

struct policy_additions {
    json_t *doc; /* written as in a policy file, and laid over the policy; NULL: nothing */
    struct {
        struct capability *items;
        size_t count;
    } mounts;               /* of kinds that no file can define */
    struct strings granted; /* capabilities of `doc` that any tenant then holds */
};

/* The object `key` at the top of their document, which it makes if need be. */
json_t *additions_section(struct pool *pool, struct policy_additions *additions, const char *key);

MUST_USE bool policy_add(struct pool *pool, struct policy *policy,
                         const struct policy_additions *additions, struct error *err);
