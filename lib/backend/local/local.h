/* The back end of sbx-run: a sandbox on this host. */
#pragma once

#include "backend/local/cgroup_host.h"
#include "backend/local/view.h"
#include "run/job/backend.h"

struct local_backend {
    struct backend base;
    struct cgroup_host cgroups;
    struct error cgroup_err; /* REASON_NONE unless a cgroup was named and cannot be used */
    struct view system_view;
    int landlock_abi;
    int64_t cpu_count;
    int64_t open_files_max;
    const char *command; /* sbx-exec's, whose toolchain each sandbox shows; otherwise NULL */
};

/* `cgroup` may be NULL. What stands in the way of running shows in each result. */
void local_open(struct local_backend *backend, struct pool *pool, const struct policy *policy,
                const char *cgroup);
/* The same in a live session's holder, with the `cgroup` of the runner that started it. */
void local_open_in_holder(struct local_backend *backend, struct pool *pool,
                          const struct policy *policy, const char *cgroup);
void local_close(struct local_backend *backend);

struct enforcement local_enforcement(const struct local_backend *backend);
