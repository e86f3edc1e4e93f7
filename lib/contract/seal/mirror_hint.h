/* The refusal of packages that the policy has no mirror for, which ends in the line to add. */
#pragma once

#include "contract/request/packages.h"

/* Returns false. `package` is the one of `packages` that is refused. */
bool refuse_install(struct pool *pool, const struct policy *policy,
                    const struct package_list *packages, const struct package *package,
                    struct error *err);
