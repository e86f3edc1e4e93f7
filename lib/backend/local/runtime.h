/* Finds a language's interpreter on this host. */
#pragma once

#include "backend/local/view.h"
#include "contract/policy/policy.h"

struct located_runtime {
    const char *interpreter; /* NULL for a command */
    const char *path;        /* the program's PATH */
    struct strings warnings; /* where it is not what the runner's PATH would give */
    struct pairs env;        /* that a toolchain needs */
};

/* The policy's path, else the first on the runner's PATH that a sandbox can run. Adds it to `view`.
 */
MUST_USE bool runtime_locate(struct pool *pool, const struct runtime *runtime, struct view *view,
                             struct located_runtime *out, struct error *err);

/* Where the caller's shell would look for a program, in order. */
struct strings runtime_search_dirs(struct pool *pool);
bool path_is_executable(const char *path);
/* Unless it is one of the system's. */
void search_path_put_first(struct pool *pool, const char *dir, const char **path);
/* Shows the Python that the environment with this `bin` leads to, if it has one. */
MUST_USE bool environment_expose_python(struct pool *pool, struct view *view, const char *bin,
                                        struct error *err);

/* What `path` runs: itself, unless it is a shim of pyenv. NULL if that would go on along PATH. */
const char *shim_resolve(struct pool *pool, const char *path);
/* What a shim of pyenv would run is worked out here, since asking takes ten times a whole start.
 * These are the versions that are selected for the directory `cwd`, which may be NULL, in order.
 * "system" may be among them. */
struct strings pyenv_versions(struct pool *pool, const char *root, const char *cwd);
