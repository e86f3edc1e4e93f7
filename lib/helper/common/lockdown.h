/* A helper reads what hostile code wrote, so it keeps only what its job needs. */
#pragma once

#include <seccomp.h>
#include <sys/resource.h>

#include "core/base/error.h"
#include "core/base/list.h"

struct resource_limit {
    int resource;
    rlim_t most;
};

/* With a `mask`, only where those bits of one argument are `value`. */
struct allowed_call {
    int number;
    unsigned argument;
    uint64_t mask;
    uint64_t value;
};

struct lockdown {
    const struct resource_limit *limits;
    size_t limit_count;
    const struct allowed_call *calls; /* any other fails with ENOSYS */
    size_t call_count;
    struct names readable; /* the only paths that it may open, to read */
    bool dies_with_parent; /* that is, with the thread that started it */
};

/* Before any secret arrives: no core, no tracing, and no descriptor past `last_fd`. */
MUST_USE bool lockdown_begin(int last_fd, struct error *err);
/* Before the first thread and the first hostile byte. */
MUST_USE bool lockdown_apply(const struct lockdown *lockdown, struct error *err);
