/* Shows the command that the caller's shell would run, with the installation that it needs. */
#pragma once

#include "backend/local/runtime.h"
#include "contract/seal/authority.h"

/* After runtime_locate. The directories that `authority` mounts count as shown. */
MUST_USE bool toolchain_expose(struct pool *pool, const char *command,
                               const struct authority *authority, struct view *view,
                               struct located_runtime *runtime, struct error *err);
