/* The back end of sbx-run: a sandbox on this host. */
#pragma once

#include "backend/local/cgroup_host.h"
#include "backend/local/view.h"
#include "run/lifecycle/backend.h"

struct site {
    const struct policy *policy;
    struct cgroup_host cgroups;
    struct error cgroup_err; /* REASON_NONE unless a cgroup was named and cannot be used */
    struct view system_view;
    int landlock_abi;
    int64_t cpu_count;
    int64_t open_files_max;
};

/* `cgroup` may be NULL. What stands in the way of running shows in each result. */
struct backend local_open(struct pool *pool, const struct policy *policy, const char *cgroup);
void local_close(struct backend *backend);

struct enforcement local_enforcement(const struct site *site);
