/* What a person must be told of a result's artifacts, a line at a time. */
#pragma once

#include "core/json/json.h"

/* Each file that was withheld, with where it is and what releases it, and each other denial. */
struct strings artifact_notes(struct pool *pool, const json_t *result);
