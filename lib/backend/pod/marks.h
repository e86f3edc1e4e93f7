/* The labels and annotations of a pod that are meant for other controllers. */
#pragma once

#include "contract/policy/policy.h"

enum mark_use {
    MARKS_FOR_RUN,
    MARKS_FOR_CANARY, /* which may be evicted, since its Deployment makes another */
};

/* Returns {"labels", "annotations"}: sbx's defaults, and the policy's over them. */
json_t *marks_new(const struct kubernetes_policy *policy, enum mark_use use);
