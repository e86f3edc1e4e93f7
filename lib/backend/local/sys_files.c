#include "backend/local/sys_files.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <unistd.h>

#include "core/os/fd.h"

#define CPU_DIR "/sys/devices/system/cpu"
#define CGROUP_DIR "/sys/fs/cgroup"

enum { PERIOD_US = 100000 };

static void add_text(struct pool *pool, struct files *out, const char *path, const char *text)
{
    POOL_PUSH(pool, out, (struct file){path, bytes_of(text)});
}

static void copy_matches(struct pool *pool, struct files *out, const char *pattern)
{
    glob_t found = {0};
    (void)glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char text[4096];
        if (file_read_text(AT_FDCWD, found.gl_pathv[i], text, sizeof text))
            add_text(pool, out, pool_strdup(pool, found.gl_pathv[i]), pool_strdup(pool, text));
    }
    globfree(&found);
}

/* libc counts the CPUs that are online, so the others look offline. The possible ones stay the
 * host's, since allocators index arrays of that size by the CPU that they run on. */
static void add_cpus(struct pool *pool, int64_t count, struct files *out)
{
    copy_matches(pool, out, CPU_DIR "/{possible,present,kernel_max}");
    add_text(pool, out, CPU_DIR "/online",
             count == 1 ? "0\n" : pool_printf(pool, "0-%" PRId64 "\n", count - 1));
    for (int64_t cpu = 0, possible = sysconf(_SC_NPROCESSORS_CONF); cpu < possible; cpu++) {
        const char *dir = pool_printf(pool, CPU_DIR "/cpu%" PRId64, cpu);
        add_text(pool, out, pool_printf(pool, "%s/online", dir), cpu < count ? "1\n" : "0\n");
        if (cpu < count)
            copy_matches(pool, out,
                         pool_printf(pool,
                                     "%s/{topology/*,cache/index*/*,regs/identification/*,"
                                     "cpufreq/cpuinfo_m??_freq}",
                                     dir));
    }
}

static void add_memory_limit(struct pool *pool, struct files *out, const char *path)
{
    POOL_PUSH(pool, out, (struct file){path, bytes_of(MEMORY_LIMIT_FILE), .kind = FILE_LINK});
}

/* No real cgroup, so that they are there whatever holds the limits. A library picks the layout by
 * /proc/self/cgroup, which is of the host's version. */
static void add_limits(struct pool *pool, int64_t cpu_count, struct files *out)
{
    const int64_t quota_us = cpu_count * PERIOD_US;
    if (access(CGROUP_DIR "/memory", F_OK) == 0) {
        add_memory_limit(pool, out, CGROUP_DIR "/memory/memory.limit_in_bytes");
        add_memory_limit(pool, out, CGROUP_DIR "/memory/memory.soft_limit_in_bytes");
        add_text(pool, out, CGROUP_DIR "/cpu/cpu.cfs_quota_us",
                 pool_printf(pool, "%" PRId64 "\n", quota_us));
        add_text(pool, out, CGROUP_DIR "/cpu/cpu.cfs_period_us",
                 pool_printf(pool, "%d\n", PERIOD_US));
        return;
    }
    add_memory_limit(pool, out, CGROUP_DIR "/memory.max");
    add_text(pool, out, CGROUP_DIR "/memory.high", "max\n");
    add_text(pool, out, CGROUP_DIR "/cgroup.controllers", "cpu memory\n");
    add_text(pool, out, CGROUP_DIR "/cpu.max",
             pool_printf(pool, "%" PRId64 " %d\n", quota_us, PERIOD_US));
}

void sys_files_collect(struct pool *pool, int64_t cpu_count, struct files *out)
{
    add_cpus(pool, cpu_count, out);
    add_limits(pool, cpu_count, out);
}
