#include "helper/agent/meter.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <time.h>

#include "core/base/text.h"
#include "core/os/fd.h"
#include "core/os/gvisor.h"
#include "core/os/landlock.h"

#define CGROUP "/sys/fs/cgroup/"

enum measure {
    CPU_US,
    CPU_LIMIT,
    MEMORY_NOW,
    MEMORY_PEAK,
    MEMORY_LIMIT,
    OOM_KILLS,
    ANONYMOUS,
    SHARED,
    MEASURE_COUNT
};

static const struct cgroup_file {
    const char *path;
    const char *key;
    int64_t divisor;
} sources[MEASURE_COUNT][2] = {
    [CPU_US] = {{CGROUP "cpuacct/cpuacct.usage", "", 1000}, {CGROUP "cpu.stat", "usage_usec ", 1}},
    [CPU_LIMIT] = {{CGROUP "cpu/cpu.cfs_quota_us", "", 1}, {CGROUP "cpu.max", "", 1}},
    [MEMORY_NOW] = {{CGROUP "memory/memory.usage_in_bytes", "", 1},
                    {CGROUP "memory.current", "", 1}},
    [MEMORY_PEAK] = {{CGROUP "memory/memory.max_usage_in_bytes", "", 1},
                     {CGROUP "memory.peak", "", 1}},
    [MEMORY_LIMIT] = {{CGROUP "memory/memory.limit_in_bytes", "", 1}, {CGROUP "memory.max", "", 1}},
    [OOM_KILLS] = {{CGROUP "memory/memory.oom_control", "oom_kill ", 1},
                   {CGROUP "memory.events", "oom_kill ", 1}},
    [ANONYMOUS] = {{CGROUP "memory/memory.stat", "rss ", 1}, {CGROUP "memory.stat", "anon ", 1}},
    [SHARED] = {{CGROUP "memory/memory.stat", "shmem ", 1}, {CGROUP "memory.stat", "shmem ", 1}},
};

/* Negative where it cannot be had. What gVisor shows as cgroups is its own, and limits nothing. */
static int64_t measure_in(enum measure measure, int version)
{
    if (kernel_is_gvisor())
        return -1;
    const struct cgroup_file *source = &sources[measure][version - 1];
    char text[4096];
    const int64_t value = file_read_text(AT_FDCWD, source->path, text, sizeof text)
                              ? number_after(text, source->key)
                              : -1;
    return value < 0 ? -1 : value / source->divisor;
}

static int64_t measure(enum measure what)
{
    const int64_t value = measure_in(what, 2);
    return value >= 0 ? value : measure_in(what, 1);
}

static int version_with_limit(enum measure limit)
{
    for (int version = 2; version > 0; version--) {
        const int64_t value = measure_in(limit, version);
        if (value > 0 && value < INT64_MAX / 2)
            return version;
    }
    return 0;
}

struct wire_hello meter_describe_pod(void)
{
    cpu_set_t cpus;
    return (struct wire_hello){
        .version = WIRE_VERSION,
        .cpu_count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE,
        .landlock_abi = landlock_abi(),
        .memory_cgroup = version_with_limit(MEMORY_LIMIT),
        .cpu_cgroup = version_with_limit(CPU_LIMIT),
    };
}

int64_t meter_count_oom_kills(void)
{
    return measure(OOM_KILLS);
}

/* Of the caller, for a `pid` of 0. Negative if it cannot be read. */
static int64_t process_cpu_ns(pid_t pid)
{
    clockid_t clock = CLOCK_PROCESS_CPUTIME_ID;
    struct timespec time;
    if ((pid && clock_getcpuclockid(pid, &clock) != 0) || clock_gettime(clock, &time) != 0)
        return -1;
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t meter_cpu_ns_of(struct bytes pids)
{
    int64_t sum = 0;
    for (size_t at = 0; at < pids.len; at += sizeof(pid_t)) {
        pid_t pid;
        memcpy(&pid, pids.data + at, sizeof pid);
        const int64_t used = process_cpu_ns(pid);
        if (used < 0)
            return -1;
        sum += used;
    }
    return sum;
}

/* The agent's own time is not the program's. */
static int64_t others_cpu_us(const struct meter *meter)
{
    const int64_t own_us = process_cpu_ns(0) / 1000;
    const int64_t all_us = measure(CPU_US);
    return all_us < 0 ? meter->sampler.cpu_us : all_us - own_us;
}

int64_t meter_cpu_us(struct meter *meter, pid_t relay)
{
    if (!meter->sees_cpu_cgroup)
        sampler_take(&meter->sampler, meter->proc_fd, 0, 0);
    const int64_t relay_us = process_cpu_ns(relay) / 1000;
    return others_cpu_us(meter) - relay_us;
}

static struct statfs read_disk(const struct meter *meter)
{
    struct statfs disk = {0};
    (void)fstatfs(meter->disk_fd, &disk);
    return disk;
}

void meter_start(struct meter *meter, int proc_fd, int disk_fd, int64_t padding_bytes)
{
    *meter = (struct meter){proc_fd, disk_fd, .usage.pids_peak = 1};
    const struct statfs disk = read_disk(meter);
    sampler_take(&meter->sampler, proc_fd, 0, 0); /* a Python may have run already */
    meter->sees_cpu_cgroup = measure(CPU_US) >= 0;
    meter->cpu_us = others_cpu_us(meter);
    meter->memory_peak_bytes = measure(MEMORY_PEAK);
    meter->oom_kills = measure(OOM_KILLS);
    meter->given_bytes = (int64_t)(disk.f_blocks - disk.f_bfree) * disk.f_bsize + padding_bytes;
    meter->given_files = (int64_t)(disk.f_files - disk.f_ffree);
}

static void raise_to(int64_t *peak, int64_t value)
{
    *peak = MAX(*peak, value);
}

/* The cgroup's peak may be that of the runtime, as it started the container. */
static int64_t read_memory(const struct meter *meter)
{
    const int64_t peak = measure(MEMORY_PEAK);
    const int64_t bytes = peak > meter->memory_peak_bytes ? peak : measure(MEMORY_NOW);
    struct rusage children = {0};
    if (bytes >= 0)
        return bytes - meter->given_bytes;
    (void)getrusage(RUSAGE_CHILDREN, &children);
    return MAX(children.ru_maxrss * KIB, meter->sampler.last_rss); /* the ended, and the rest */
}

enum wire_cause meter_read(struct meter *meter, const struct wire_start *limits, int unseen_tasks)
{
    struct wire_usage *usage = &meter->usage;
    sampler_take(&meter->sampler, meter->proc_fd, 0, 0);
    const struct statfs disk = read_disk(meter);
    raise_to(&usage->cpu_ms, (others_cpu_us(meter) - meter->cpu_us) / 1000);
    raise_to(&usage->memory_peak_bytes, read_memory(meter));
    raise_to(&usage->pids_peak, meter->sampler.tasks + unseen_tasks);
    raise_to(&usage->files_peak, (int64_t)(disk.f_files - disk.f_ffree) - meter->given_files);

    /* RLIMIT_NPROC keeps no count of refusals, so being at the limit is the evidence. */
    if (limits->pids > 1 && usage->pids_peak >= limits->pids)
        usage->denials |= DENIED_PIDS;
    if (disk.f_blocks > 0 && disk.f_bfree == 0)
        usage->denials |= DENIED_BYTES;

    if (measure(OOM_KILLS) > meter->oom_kills)
        return CAUSE_MEMORY;
    if (usage->files_peak > limits->workspace_files)
        return CAUSE_FILES;
    return limits->cpu_ms && usage->cpu_ms >= limits->cpu_ms ? CAUSE_CPU_TIME : CAUSE_NONE;
}

struct wire_idle meter_count_held(const struct meter *meter, struct wire_padding padding)
{
    const struct statfs disk = read_disk(meter);
    const int64_t disk_bytes = (int64_t)(disk.f_blocks - disk.f_bfree) * disk.f_bsize;
    const int64_t anonymous = measure(ANONYMOUS);
    const int64_t shared = measure(SHARED);
    struct sampler sampler = {0};
    if (anonymous < 0)
        sampler_take(&sampler, meter->proc_fd, 1, 0);
    return (struct wire_idle){
        .memory_bytes = anonymous < 0
                            ? sampler.memory_bytes
                            : anonymous + MAX(shared - disk_bytes - padding.other_bytes, 0),
        .disk_bytes = MAX(disk_bytes - padding.disk_bytes, 0),
        .disk_files = (int64_t)(disk.f_files - disk.f_ffree),
    };
}
