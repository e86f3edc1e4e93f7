/* Finds the exception that ended a Python program in what the interpreter printed. */
#pragma once

#include "contract/result/result.h"

/* The texts point into `errors`, or into the pool.
 * Only a traceback that starts in `entrypoint` at its top level counts, so not a thread's, a
 * child's, or one that a function logged. The name is absent if there is none. */
struct exception traceback_find(struct pool *pool, struct bytes errors, const char *entrypoint);
