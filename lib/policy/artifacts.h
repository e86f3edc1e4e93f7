/* The policy's `artifacts` section. */
#pragma once

#include "base/list.h"

struct artifact_bounds {
    int64_t max_bytes; /* of all of a run's files together */
    int64_t max_count;
    struct strings types;
};

struct artifact_policy {
    struct artifact_bounds defaults;
    struct artifact_bounds ceilings;
};
