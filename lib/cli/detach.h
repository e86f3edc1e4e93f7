/* For a runner that may have to stay after its last result. It goes on in a child, and the process
 * that the caller started only waits, so a pipeline ends with the results. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"

struct detachment {
    int to_parent;
    struct {
        int *items;
        size_t count;
    } callers_fds;
};

/* Before there are threads. Returns only in the child, which gets the parent's signals, and dies
 * with it. */
MUST_USE bool detach_prepare(struct pool *pool, struct detachment *out, struct error *err);
/* From the same thread: lets go of all that is the caller's, and of `result_fd` unless it is -1,
 * and has the parent exit. */
void detach(const struct detachment *detachment, int result_fd, int exit_code);
