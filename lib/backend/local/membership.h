/* Which cgroups this process is in, from what /proc says. */
#pragma once

#include "core/base/pool.h"

enum controller {
    CONTROLLER_MEMORY,
    CONTROLLER_PIDS,
    CONTROLLER_CPU,
    CONTROLLER_CPU_USAGE,
    CONTROLLER_FREEZER, /* the only one that a sandbox has just if it asks */
    CONTROLLER_COUNT,
};

extern const char *const controller_names[CONTROLLER_COUNT];

/* Whether a list of controllers has that one. */
bool has_word(const char *list, const char *word);

/* Directories; NULL where there is none. */
struct membership {
    const char *v1[CONTROLLER_COUNT];
    const char *v2;
};

struct membership membership_find(struct pool *pool);
/* From the texts of /proc/self/cgroup and mountinfo, which it cuts up. Either may be NULL. */
struct membership membership_parse(struct pool *pool, char *cgroups, char *mounts);
