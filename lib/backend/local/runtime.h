/* Finds a language's interpreter on this host. */
#pragma once

#include "backend/local/view.h"
#include "contract/policy/policy.h"

struct located_runtime {
    const char *interpreter; /* NULL for a command */
    const char *path;        /* the program's PATH */
    struct strings warnings; /* where it is not what the runner's PATH would give */
};

/* The policy's path, else the first on the runner's PATH that a sandbox can run. Adds it to `view`.
 */
MUST_USE bool runtime_locate(struct pool *pool, const struct runtime *runtime, struct view *view,
                             struct located_runtime *out, struct error *err);

/* What a shim of pyenv would run is worked out here, since asking takes ten times a whole start.
 * These are the versions that are selected for the directory `cwd`, which may be NULL, in order.
 * "system" may be among them. */
struct strings pyenv_versions(struct pool *pool, const char *root, const char *cwd);
