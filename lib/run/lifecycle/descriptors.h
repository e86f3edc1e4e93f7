/* How many of a runner's descriptors its runs take, so that no more start than have room. */
#pragma once

#include "contract/policy/policy.h"

/* The most that answering `doc` keeps open in a runner of `tier`. */
int64_t descriptors_for_run(enum tier tier, const json_t *doc);

/* What is left for `jobs` runs beside `warm_count` warm sandboxes, with the soft limit raised to
 * the hard one. */
int64_t descriptors_available(int64_t jobs, int64_t warm_count);
