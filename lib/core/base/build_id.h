/* Tells this build from any other, since what a runner and its helpers say to each other changes
 * between releases too. */
#pragma once

#include "core/base/error.h"

/* The version, and a hash of the source. */
extern const char build_id[];

/* For a helper, on the build_id that its runner sent, which may be NULL. */
MUST_USE bool build_id_check(const char *runners, struct error *err);
