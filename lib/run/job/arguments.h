/* Masks a command line for the audit log. */
#pragma once

#include "contract/policy/policy.h"

/* Asterisks replace `secrets`, the policy's credentials from the environment, what its data_loss
 * matches, and the values whose names give them away. Each word keeps its length. */
struct strings arguments_masked(struct pool *pool, const struct policy *policy,
                                const struct strings *secrets, const struct strings *words);
