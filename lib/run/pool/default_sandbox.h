/* What a pool keeps ready before it has seen a contract. */
#pragma once

#include "run/job/backend.h"

/* The sandbox that the policy's defaults give a Python request. NULL if there is none. */
struct sandbox *default_sandbox_plan(struct pool *pool, struct backend *backend,
                                     const struct policy *policy, struct error *err);
