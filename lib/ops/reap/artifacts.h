/* Private to this directory: expired artifacts, and the drafts of runners that died. */
#pragma once

#include "ops/reap/reap.h"

/* expiry.c: the run's key in a name of the form EXPIRY-KEY.json, or NULL. */
const char *key_of_expiring(struct pool *pool, const char *name, int64_t *until_ms);

/* Each takes one name in its directory of the state directory, `dir`. */
void artifacts_reap(const struct reaper *reaper, int dir, const char *name);
void drafts_reap(const struct reaper *reaper, int dir, const char *name);
