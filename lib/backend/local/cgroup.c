#include "backend/local/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

static bool is_in_use(const struct cgroups *cgroups, size_t hierarchy)
{
    const struct cgroup_host *host = cgroups->host;
    const size_t count = cgroups->can_freeze ? CONTROLLER_COUNT : CONTROLLER_FREEZER;
    for (size_t i = 0; i < count; i++)
        if (host->of[i] == &host->hierarchies[hierarchy])
            return true;
    return false;
}

void cgroups_plan(struct pool *pool, struct cgroups *cgroups, const struct cgroup_host *host,
                  const char *name, bool can_freeze, struct pairs *resources)
{
    *cgroups = (struct cgroups){host,
                                name,
                                can_freeze,
                                {-1, -1, -1, -1, -1},
                                {.v2_dir = -1, .freezer = -1},
                                .memory_peak = -1};
    for (size_t i = 0; i < host->count; i++)
        if (is_in_use(cgroups, i))
            POOL_PUSH(pool, resources,
                      (struct pair){"cgroup", path_join(pool, host->hierarchies[i].path, name)});
}

static int dir_of(const struct cgroups *cgroups, enum controller controller)
{
    const struct hierarchy *hierarchy = cgroups->host->of[controller];
    return hierarchy ? cgroups->dirs[hierarchy - cgroups->host->hierarchies] : -1;
}

static bool set(int dir, const char *file, int64_t value, struct error *err)
{
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRId64, value);
    return file_write_text(dir, file, text) ||
           fail_errno(err, REASON_ISOLATION, "cannot set the cgroup's %s to %s", file, text);
}

/* The swap files are missing where the kernel does not count swap. */
static bool limit_swap_v1(int dir, int64_t bytes, struct error *err)
{
    return set(dir, "memory.memsw.limit_in_bytes", bytes, err) ||
           (errno == ENOENT && set(dir, "memory.swappiness", 0, err));
}

/* `before` is 0 the first time. */
static bool limit_memory(int dir, bool is_v2, int64_t before, int64_t bytes, struct error *err)
{
    if (is_v2)
        return set(dir, "memory.max", bytes, err) &&
               (before || (set(dir, "memory.oom.group", 1, err) &&
                           (set(dir, "memory.swap.max", 0, err) || errno == ENOENT)));
    const bool rises = before && bytes > before; /* the limit with swap is never the lower one */
    return (!rises || limit_swap_v1(dir, bytes, err)) &&
           set(dir, "memory.limit_in_bytes", bytes, err) &&
           /* Version 1 counts TCP buffers apart, and only once they have a limit. */
           (set(dir, "memory.kmem.tcp.limit_in_bytes", bytes, err) || errno == ENOENT ||
            errno == EOPNOTSUPP) &&
           /* A parent's "never kill" is inherited. */
           (before || set(dir, "memory.oom_control", 0, err)) &&
           (rises || limit_swap_v1(dir, bytes, err));
}

static bool limit_cpu(int dir, bool is_v2, int64_t millis, struct error *err)
{
    const int64_t quota_us = millis * 100; /* in a new cgroup's period of 100 ms */
    if (is_v2)
        return set(dir, "cpu.max", quota_us, err);
    /* Version 1 refuses more than the parent has, whose own quota is then the tighter limit. */
    return set(dir, "cpu.cfs_quota_us", quota_us, err) ||
           (errno == EINVAL && set(dir, "cpu.cfs_quota_us", -1, err));
}

static bool make_one(struct cgroups *cgroups, size_t index, struct error *err)
{
    const struct hierarchy *parent = &cgroups->host->hierarchies[index];
    struct jail_cgroups *entry = &cgroups->entry;
    if (mkdirat(parent->fd, cgroups->name, 0755) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot make a cgroup in %s", parent->path);
    int dir = cgroups->dirs[index] = openat(parent->fd, cgroups->name, O_PATH | O_CLOEXEC);
    int way_in = dir < 0 || parent->is_v2 ? dir : openat(dir, "tasks", O_WRONLY | O_CLOEXEC);
    if (way_in < 0) {
        error_set_errno(err, REASON_ISOLATION, "cannot open a cgroup in %s", parent->path);
        if (dir < 0)
            (void)unlinkat(parent->fd, cgroups->name, AT_REMOVEDIR);
        return false;
    }
    if (parent->is_v2)
        entry->v2_dir = way_in;
    else
        entry->task_files[entry->task_file_count++] = way_in;
    return true;
}

static bool open_freezer(struct cgroups *cgroups, struct error *err)
{
    const bool is_v2 = cgroups->host->of[CONTROLLER_FREEZER]->is_v2;
    const char *file = is_v2 ? "cgroup.freeze" : "freezer.state";
    cgroups->entry.is_freezer_v2 = is_v2;
    cgroups->entry.freezer =
        openat(dir_of(cgroups, CONTROLLER_FREEZER), file, O_WRONLY | O_CLOEXEC);
    return cgroups->entry.freezer >= 0 ||
           fail_errno(err, REASON_ISOLATION, "cannot open the cgroup's %s", file);
}

bool cgroups_make(struct cgroups *cgroups, struct error *err)
{
    for (size_t i = 0; i < cgroups->host->count; i++)
        if (is_in_use(cgroups, i) && !make_one(cgroups, i, err))
            return false;
    return !cgroups->can_freeze || open_freezer(cgroups, err);
}

bool cgroups_limit(struct cgroups *cgroups, const struct limits *limits, struct error *err)
{
    const struct cgroup_host *host = cgroups->host;
    const struct hierarchy *memory = host->of[CONTROLLER_MEMORY];
    const struct hierarchy *cpu = host->of[CONTROLLER_CPU];
    const int64_t *from = cgroups->limits.of;
    const int64_t *to = limits->of;
    struct error why; /* a failure that is put up with must not become the run's ending */
    bool ok = (!memory || from[LIMIT_MEMORY] == to[LIMIT_MEMORY] ||
               limit_memory(dir_of(cgroups, CONTROLLER_MEMORY), memory->is_v2, from[LIMIT_MEMORY],
                            to[LIMIT_MEMORY], &why)) &&
              (!host->of[CONTROLLER_PIDS] || from[LIMIT_PIDS] == to[LIMIT_PIDS] ||
               set(dir_of(cgroups, CONTROLLER_PIDS), "pids.max", to[LIMIT_PIDS], &why)) &&
              (!cpu || from[LIMIT_CPU_RATE] == to[LIMIT_CPU_RATE] ||
               limit_cpu(dir_of(cgroups, CONTROLLER_CPU), cpu->is_v2, to[LIMIT_CPU_RATE], &why));
    if (ok)
        cgroups->limits = *limits;
    else
        *err = why;
    return ok;
}

void cgroups_lift_cpu_limit(const struct cgroups *cgroups)
{
    int dir = dir_of(cgroups, CONTROLLER_CPU);
    if (dir < 0)
        return;
    bool is_v2 = cgroups->host->of[CONTROLLER_CPU]->is_v2;
    (void)!file_write_text(dir, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", is_v2 ? "max" : "-1");
}

bool cgroups_freezer_is(const struct cgroups *cgroups, bool is_frozen)
{
    const int dir = dir_of(cgroups, CONTROLLER_FREEZER);
    char text[128];
    if (cgroups->entry.is_freezer_v2)
        return file_read_text(dir, "cgroup.events", text, sizeof text) &&
               number_after(text, "frozen ") == is_frozen;
    return file_read_text(dir, "freezer.state", text, sizeof text) &&
           starts_with(text, is_frozen ? "FROZEN" : "THAWED");
}

/* A process can count as a member for a moment after it has been waited for. */
static bool remove_when_empty(int parent, const char *name)
{
    enum { WAIT_MS = 2000, PAUSE_US = 200 };
    const int64_t deadline_ms = steady_ms() + WAIT_MS;
    while (unlinkat(parent, name, AT_REMOVEDIR) != 0) {
        if (errno != EBUSY || steady_ms() > deadline_ms)
            return errno == ENOENT;
        usleep(PAUSE_US);
    }
    return true;
}

bool cgroups_remove(struct cgroups *cgroups, struct error *err)
{
    while (cgroups->entry.task_file_count > 0)
        fd_close(&cgroups->entry.task_files[--cgroups->entry.task_file_count]);
    fd_close(&cgroups->entry.freezer);
    fd_close(&cgroups->memory_peak);
    cgroups->limits = (struct limits){0};
    bool ok = true;
    for (size_t i = 0; i < cgroups->host->count; i++) {
        const struct hierarchy *parent = &cgroups->host->hierarchies[i];
        if (cgroups->dirs[i] < 0)
            continue;
        fd_close(&cgroups->dirs[i]);
        if (!remove_when_empty(parent->fd, cgroups->name))
            ok = fail_errno(err, REASON_ISOLATION, "cannot remove the cgroup %s/%s", parent->path,
                            cgroups->name);
    }
    return ok;
}

struct counter {
    const char *file;
    const char *key; /* at the start of its line; "" where the file is one number */
    int64_t divisor;
};

static int64_t read_measure(const struct cgroups *cgroups, enum cgroup_measure measure)
{
    static const struct {
        enum controller controller;
        struct counter v1;
        struct counter v2;
    } measures[] = {
        [CGROUP_CPU_US] = {CONTROLLER_CPU_USAGE,
                           {"cpuacct.usage", "", 1000},
                           {"cpu.stat", "usage_usec ", 1}},
        [CGROUP_MEMORY_NOW] = {CONTROLLER_MEMORY,
                               {"memory.usage_in_bytes", "", 1},
                               {"memory.current", "", 1}},
        [CGROUP_MEMORY_PEAK] = {CONTROLLER_MEMORY,
                                {"memory.max_usage_in_bytes", "", 1},
                                {"memory.peak", "", 1}},
        [CGROUP_OOM_KILLS] = {CONTROLLER_MEMORY,
                              {"memory.oom_control", "oom_kill ", 1},
                              {"memory.events", "oom_kill ", 1}},
        [CGROUP_PIDS_NOW] = {CONTROLLER_PIDS, {"pids.current", "", 1}, {"pids.current", "", 1}},
        [CGROUP_PIDS_PEAK] = {CONTROLLER_PIDS, {"pids.peak", "", 1}, {"pids.peak", "", 1}},
        [CGROUP_PIDS_REFUSED] = {CONTROLLER_PIDS,
                                 {"pids.events", "max ", 1},
                                 {"pids.events", "max ", 1}},
    };
    int dir = dir_of(cgroups, measures[measure].controller);
    if (dir < 0)
        return -1;
    bool is_v2 = cgroups->host->of[measures[measure].controller]->is_v2;
    const struct counter *counter = is_v2 ? &measures[measure].v2 : &measures[measure].v1;
    char text[512];
    int64_t value = file_read_text(dir, counter->file, text, sizeof text)
                        ? number_after(text, counter->key)
                        : -1;
    return value < 0 ? -1 : value / counter->divisor;
}

int64_t cgroups_measure(const struct cgroups *cgroups, enum cgroup_measure measure)
{
    if (measure == CGROUP_MEMORY_PEAK && cgroups->memory_peak >= 0) {
        char text[32] = "";
        return pread(cgroups->memory_peak, text, sizeof text - 1, 0) > 0 ? number_after(text, "")
                                                                         : -1;
    }
    const int64_t value = read_measure(cgroups, measure);
    const int64_t before = cgroups->before[measure];
    if (measure == CGROUP_MEMORY_PEAK || measure == CGROUP_PIDS_PEAK)
        return value > before || !before ? value : -1;
    return value < 0 ? -1 : value - before;
}

/* Version 2 can since Linux 6.12, and only for reads of the same descriptor. */
static bool reset_memory_peak(struct cgroups *cgroups)
{
    const struct hierarchy *memory = cgroups->host->of[CONTROLLER_MEMORY];
    if (memory && cgroups->memory_peak < 0)
        cgroups->memory_peak =
            openat(dir_of(cgroups, CONTROLLER_MEMORY),
                   memory->is_v2 ? "memory.peak" : "memory.max_usage_in_bytes", O_RDWR | O_CLOEXEC);
    if (cgroups->memory_peak >= 0 && write(cgroups->memory_peak, "0", 1) != 1)
        fd_close(&cgroups->memory_peak);
    return cgroups->memory_peak >= 0;
}

void cgroups_restart(struct cgroups *cgroups)
{
    static const enum cgroup_measure counted[] = {CGROUP_CPU_US, CGROUP_PIDS_REFUSED,
                                                  CGROUP_PIDS_PEAK, CGROUP_MEMORY_PEAK};
    const size_t count = LEN(counted) - reset_memory_peak(cgroups);
    for (size_t i = 0; i < count; i++) {
        const int64_t so_far = read_measure(cgroups, counted[i]);
        cgroups->before[counted[i]] = MAX(so_far, 0);
    }
}

int64_t cgroups_unreclaimable_bytes(const struct cgroups *cgroups)
{
    static const char *const caches[] = {"active_file ", "inactive_file ", "slab_reclaimable "};
    char text[4096] = "";
    int64_t bytes = read_measure(cgroups, CGROUP_MEMORY_NOW);
    (void)!file_read_text(dir_of(cgroups, CONTROLLER_MEMORY), "memory.stat", text, sizeof text);
    for (size_t i = 0; i < LEN(caches); i++)
        bytes -= MAX(number_after(text, caches[i]), 0);
    return bytes;
}
