/* Finds a language's interpreter on this host. */
#pragma once

#include "local/view.h"
#include "policy/policy.h"

struct located_runtime {
    const char *interpreter; /* NULL for a command */
    const char *path;        /* the program's PATH */
};

/* The policy's path, else the active environment's, else the system's. Adds it to `view`. */
MUST_USE bool runtime_locate(struct pool *pool, const struct runtime *runtime, struct view *view,
                             struct located_runtime *out, struct error *err);
