/* A sandbox's /sys, where libraries look up how many CPUs and how much memory there are. */
#include <inttypes.h>
#include <unistd.h>

#include "local/view.h"

#define CPU_FOLDER "/sys/devices/system/cpu"
#define CGROUP_FOLDER "/sys/fs/cgroup"

enum { PERIOD_US = 100000 };

/* Plain files, so that they are there whatever holds the limits. A library picks the layout by
 * /proc/self/cgroup, which is of the host's version. */
static void add_limits(struct pool *pool, struct view *view, const struct machine *machine)
{
    const char *memory = pool_printf(pool, "%" PRId64 "\n", machine->memory_bytes);
    const int64_t quota_us = machine->cpu_count * PERIOD_US;
    const struct pair v1[] = {
        {CGROUP_FOLDER "/memory/memory.limit_in_bytes", memory},
        {CGROUP_FOLDER "/memory/memory.soft_limit_in_bytes", memory},
        {CGROUP_FOLDER "/cpu/cpu.cfs_quota_us", pool_printf(pool, "%" PRId64 "\n", quota_us)},
        {CGROUP_FOLDER "/cpu/cpu.cfs_period_us", pool_printf(pool, "%d\n", PERIOD_US)},
    };
    const struct pair v2[LEN(v1)] = {
        {CGROUP_FOLDER "/cgroup.controllers", "cpu memory\n"},
        {CGROUP_FOLDER "/memory.max", memory},
        {CGROUP_FOLDER "/memory.high", "max\n"},
        {CGROUP_FOLDER "/cpu.max", pool_printf(pool, "%" PRId64 " %d\n", quota_us, PERIOD_US)},
    };
    const struct pair *files = access(CGROUP_FOLDER "/memory", F_OK) == 0 ? v1 : v2;
    for (size_t i = 0; i < LEN(v1); i++)
        view_add(pool, view, VIEW_TEXT, files[i].name, files[i].value);
}

void view_add_machine(struct pool *pool, struct view *view, const struct machine *machine)
{
    /* libc counts those that are online. The possible ones stay the host's, since allocators index
     * arrays of that size by the CPU that they run on. */
    view_add(pool, view, VIEW_BIND_IF_THERE, CPU_FOLDER, CPU_FOLDER);
    view_add(pool, view, VIEW_TEXT, CPU_FOLDER "/online",
             machine->cpu_count == 1 ? "0\n"
                                     : pool_printf(pool, "0-%" PRId64 "\n", machine->cpu_count - 1));
    add_limits(pool, view, machine);
}
