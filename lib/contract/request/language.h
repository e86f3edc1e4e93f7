/* Which language a program is in, where its request does not say. */
#pragma once

#include "contract/request/request.h"
#include "core/base/shebang.h"

/* The runtime that stands in for the interpreter of a #! line, or NULL. */
const struct runtime *shebang_runtime(const struct policy *policy, const struct shebang *shebang);

/* The options that the entrypoint's #! line gives its interpreter, as in `#!/bin/bash -e`. None if
 * the line is for another language than `runtime`. */
struct strings entrypoint_options(struct pool *pool, const struct runtime *runtime,
                                  const struct request *request);

/* Refuses a file that is plainly something else than Python, and shows how to run it. */
MUST_USE bool language_check_default(struct pool *pool, const struct file *file, struct error *err);
