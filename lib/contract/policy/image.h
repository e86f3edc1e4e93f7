/* Names of container images. */
#pragma once

#include "contract/policy/policy.h"

/* Whether a runtime's image lies beneath one of the policy's registries, where it names any. */
bool image_is_approved(struct pool *pool, const struct kubernetes_policy *policy,
                       const char *image);
