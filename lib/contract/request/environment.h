/* Which environment variables a request may set. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"

MUST_USE bool environment_check(struct pool *pool, const struct pairs *env, struct error *err);

/* Sets a request's `env` in `all`. A search path such as PATH or PYTHONPATH, and NODE_OPTIONS, add
 * to the value that is there. */
void environment_apply(struct pool *pool, struct pairs *all, const struct pairs *env);

/* The workspace's directories in the search path `name`, as the sandbox names them. */
struct strings environment_directories(struct pool *pool, const struct pairs *env,
                                       const char *name);
