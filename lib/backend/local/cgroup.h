/* One sandbox's cgroups. */
#pragma once

#include "backend/local/cgroup_host.h"
#include "contract/policy/limits.h"
#include "sandbox/jail/jail.h"

enum cgroup_measure {
    CGROUP_CPU_US,
    CGROUP_MEMORY_NOW,
    CGROUP_MEMORY_PEAK,
    CGROUP_OOM_KILLS,
    CGROUP_PIDS_NOW,
    CGROUP_PIDS_PEAK,
    CGROUP_PIDS_REFUSED,
    CGROUP_MEASURE_COUNT,
};

struct cgroups {
    const struct cgroup_host *host;
    const char *name;
    bool can_freeze;
    int dirs[CONTROLLER_COUNT]; /* by hierarchy; -1 where none was made */
    struct jail_cgroups entry;
    struct limits limits;                 /* in force, whatever holds them */
    int64_t before[CGROUP_MEASURE_COUNT]; /* at the last restart */
    int memory_peak;                      /* that file, if it was reset; or -1 */
};

/* Makes nothing: only lists in `resources` what cgroups_make will. */
void cgroups_plan(struct pool *pool, struct cgroups *cgroups, const struct cgroup_host *host,
                  const char *name, bool can_freeze, struct pairs *resources);
MUST_USE bool cgroups_make(struct cgroups *cgroups, struct error *err);
/* Writes only those that change. */
MUST_USE bool cgroups_limit(struct cgroups *cgroups, const struct limits *limits,
                            struct error *err);
/* So that killed processes can die at full speed. */
void cgroups_lift_cpu_limit(const struct cgroups *cgroups);
/* Whether every process has stopped, or whether none has. While it changes, neither holds. */
bool cgroups_freezer_is(const struct cgroups *cgroups, bool is_frozen);
MUST_USE bool cgroups_remove(struct cgroups *cgroups, struct error *err);

/* From now on CPU time, refused forks and peaks are counted anew. A peak that the kernel cannot
 * reset is unknown until it is exceeded. */
void cgroups_restart(struct cgroups *cgroups);
/* The memory that would be left if the kernel dropped its caches. */
int64_t cgroups_unreclaimable_bytes(const struct cgroups *cgroups);
/* -1 where the controller or the kernel does not count it. */
int64_t cgroups_measure(const struct cgroups *cgroups, enum cgroup_measure measure);
