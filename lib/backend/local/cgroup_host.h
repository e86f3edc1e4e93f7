/* Where this runner may make cgroups. Each controller is found on its own, since a host can have
 * some in version 1, some in version 2, and some nowhere. */
#pragma once

#include "backend/local/membership.h"
#include "core/base/error.h"

struct hierarchy {
    const char *path; /* of the cgroup beneath which runs go */
    int fd;
    bool is_v2;
};

struct cgroup_host {
    struct hierarchy hierarchies[CONTROLLER_COUNT];
    size_t count;
    const struct hierarchy *of[CONTROLLER_COUNT]; /* NULL: not to be had */
    const char *why_not;                          /* for any that is not */
    const struct hierarchy *vacated;              /* the runner left it for a leaf */
};

/* Beneath the runner's own cgroups, or else in a scope that systemd gives it. `named` is a version
 * 2 cgroup to use instead, which must then work. */
MUST_USE bool cgroup_host_open(struct pool *pool, const char *named, struct cgroup_host *host,
                               struct error *err);
void cgroup_host_close(struct cgroup_host *host);

/* Whether memory, pids and CPU can all be limited. */
bool cgroup_host_is_whole(const struct cgroup_host *host);
