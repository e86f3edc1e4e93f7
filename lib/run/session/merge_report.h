/* What a merge decided, in sentences for a result's warnings. */
#pragma once

#include "run/session/merge.h"

void merge_report(struct pool *pool, const struct merge *merge, struct strings *warnings);
