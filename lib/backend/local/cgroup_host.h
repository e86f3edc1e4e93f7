/* Where this runner may make cgroups. Each controller is found on its own, since a host can have
 * some in version 1, some in version 2, and some nowhere. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"

enum controller {
    CONTROLLER_MEMORY,
    CONTROLLER_PIDS,
    CONTROLLER_CPU,
    CONTROLLER_CPU_USAGE,
    CONTROLLER_FREEZER, /* the only one that a sandbox has just if it asks */
    CONTROLLER_COUNT,
};

/* The directories of the cgroups that this process is in; NULL where there is none. */
struct membership {
    const char *v1[CONTROLLER_COUNT];
    const char *v2;
};

/* From the texts of /proc/self/cgroup and mountinfo, which it cuts up. Either may be NULL. */
struct membership membership_parse(struct pool *pool, char *cgroups, char *mounts);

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
/* The same for a process that a runner has started and may outlive, and that has its `named`. It
 * finds what the runner did, even if that has moved, and whichever ends last moves back. */
MUST_USE bool cgroup_host_inherit(struct pool *pool, const char *named, struct cgroup_host *host,
                                  struct error *err);
void cgroup_host_close(struct cgroup_host *host);

/* Whether memory, pids and CPU can all be limited. */
bool cgroup_host_is_whole(const struct cgroup_host *host);
