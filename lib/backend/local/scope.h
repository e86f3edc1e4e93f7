/* A cgroup of its own for a runner that was started in a login session or by a user's systemd. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"

/* `cgroup` is the directory of the runner's. Whether it lies in this user's slice, or for root in
 * any user's. A system service is left where its administrator put it. */
bool scope_is_possible(const char *cgroup);

/* Moves the runner into a delegated scope in that slice. Call it before there are threads. */
MUST_USE bool scope_enter(struct pool *pool, const char *cgroup, struct error *err);
