#include "sandbox/jail/sampler.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "sandbox/jail/attach.h"
#include "sandbox/jail/template_requests.h"

/* The numbers that proc(5) gives to the fields of /proc/PID/stat. */
enum stat_field {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS,
    STAT_CHILD_USER_TICKS,
    STAT_CHILD_SYSTEM_TICKS,
    STAT_THREADS = 20,
    STAT_VIRTUAL_BYTES = 23,
    STAT_RESIDENT_PAGES,
    STAT_END,
};

enum { INIT_PID = 1, PROGRAM_PID = 2, FLAG_NOT_YET_EXECUTED = 0x40 };

struct process {
    int64_t pid;
    int64_t field[STAT_END];
};

/* No count of ticks, pages or KiB comes near the bound, and beneath it no product overflows. */
static int64_t bounded(int64_t count)
{
    return MIN(MAX(count, 0), INT64_C(1) << 40);
}

static int64_t bytes_after(const char *text, const char *label)
{
    return bounded(number_after(text, label)) * KIB;
}

static bool read_file_of(int proc_fd, int64_t pid, const char *file, char *text, size_t size)
{
    char path[48];
    (void)snprintf(path, sizeof path, "%lld/%s", (long long)pid, file);
    return file_read_text(proc_fd, path, text, size);
}

static bool read_stat(int proc_fd, int64_t pid, struct process *out)
{
    char text[1024];
    /* The name is the program's to choose, so the fields are found from its end. */
    char *at = read_file_of(proc_fd, pid, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < sizeof ") R ")
        return false;
    at += strlen(") R");
    out->pid = pid;
    for (size_t i = STAT_PARENT; i < STAT_END; i++) {
        const int64_t value = strtoll(at, &at, 10);
        out->field[i] = i == STAT_VIRTUAL_BYTES ? value : bounded(value);
    }
    return true;
}

/* A process whose first thread has ended shows its memory only through another. */
static void look_through_living_thread(int proc_fd, struct process *process)
{
    char path[48];
    (void)snprintf(path, sizeof path, "%lld/task", (long long)process->pid);
    AUTO_DIR DIR *tasks = dir_open_at(proc_fd, path);
    for (const char *name;
         tasks && !process->field[STAT_RESIDENT_PAGES] && (name = dir_next(tasks));)
        (void)read_stat(proc_fd, strtoll(name, NULL, 10), process);
}

static bool next_process(DIR *proc, struct process *process)
{
    for (const char *name; proc && (name = dir_next(proc));) {
        if (!isdigit((unsigned char)*name) ||
            !read_stat(dirfd(proc), strtoll(name, NULL, 10), process))
            continue;
        if (!process->field[STAT_RESIDENT_PAGES] && process->field[STAT_THREADS] > 1)
            look_through_living_thread(dirfd(proc), process);
        return true;
    }
    return false;
}

/* init, and the program until it executes, are copies of the runner. */
static int64_t resident_bytes(const struct process *process)
{
    bool is_ours = process->pid == INIT_PID || (process->pid == PROGRAM_PID &&
                                                process->field[STAT_FLAGS] & FLAG_NOT_YET_EXECUTED);
    return is_ours ? 0 : process->field[STAT_RESIDENT_PAGES] * getpagesize();
}

static bool is_skipped(const struct sampler *sampler, int proc_fd, const struct process *process)
{
    return sampler->skips_attached && process_is_attached(proc_fd, (pid_t)process->pid);
}

/* Between vfork and exec a child shows all of its parent's memory as its own. */
static bool borrows_memory(int proc_fd, const struct process *child, const char *rollup)
{
    enum { FEW_FAULTS = 64 };
    struct process parent;
    return child->field[STAT_FLAGS] & FLAG_NOT_YET_EXECUTED &&
           child->field[STAT_MINOR_FAULTS] < FEW_FAULTS &&
           bytes_after(rollup, "Pss_Anon:") * 10 > bytes_after(rollup, "Anonymous:") * 9 &&
           read_stat(proc_fd, child->field[STAT_PARENT], &parent) &&
           parent.field[STAT_VIRTUAL_BYTES] == child->field[STAT_VIRTUAL_BYTES] &&
           parent.field[STAT_RESIDENT_PAGES] * 10 > child->field[STAT_RESIDENT_PAGES] * 9;
}

/* What is shared and is no file of the workspace, whose size is counted apart. */
static int64_t shared_anonymous_bytes(int proc_fd, int64_t pid, const char *rollup)
{
    static const char mark[] = " /dev/zero (deleted)\n";
    const int64_t all_shared = bytes_after(rollup, "Pss_Shmem:");
    char path[48];
    (void)snprintf(path, sizeof path, "%lld/smaps", (long long)pid);
    AUTO_BUF struct buf maps = {0};
    if (all_shared == 0 || !file_read(proc_fd, path, MIB, &maps))
        return all_shared;
    int64_t bytes = 0;
    for (const char *at = buf_text(&maps); (at = strstr(at, mark)); at++)
        bytes += bytes_after(at, "Pss:");
    return bytes;
}

/* Slow but fair: a shared page counts once, and pages that the kernel could drop do not count. A
 * fork's share of its template's pages is not known, so they come off whole, and then the largest
 * process may show more than the sum does. */
static int64_t count_memory(const struct sampler *sampler, int proc_fd)
{
    const int64_t inherited_bytes = sampler->inherited_bytes;
    int64_t bytes = 0;
    int64_t largest = 0;
    AUTO_DIR DIR *proc = dir_open_at(proc_fd, ".");
    for (struct process process; next_process(proc, &process);) {
        char rollup[2048];
        if (resident_bytes(&process) == 0 || is_skipped(sampler, proc_fd, &process))
            continue;
        if (!read_file_of(proc_fd, process.pid, "smaps_rollup", rollup, sizeof rollup)) {
            if (read_stat(proc_fd, process.pid, &process)) /* it is hidden, and has not ended */
                bytes += resident_bytes(&process);
        } else if (!borrows_memory(proc_fd, &process, rollup)) {
            bytes += bytes_after(rollup, "Pss_Anon:") + bytes_after(rollup, "SwapPss:") +
                     shared_anonymous_bytes(proc_fd, process.pid, rollup);
            largest = MAX(largest, bytes_after(rollup, "Anonymous:"));
        }
    }
    return inherited_bytes ? MAX(MAX(bytes, largest) - inherited_bytes, 0) : bytes;
}

void sampler_note_inherited(struct sampler *sampler, int proc_fd)
{
    char status[4096];
    if (read_file_of(proc_fd, FORK_PID, "status", status, sizeof status))
        sampler->inherited_bytes = bytes_after(status, "RssAnon:");
}

struct totals {
    int64_t cpu_us;
    int64_t tasks;
    int64_t resident_bytes;
};

static struct totals add_up(const struct sampler *sampler, int proc_fd)
{
    struct totals totals = {0};
    const int64_t tick_us = 1000000 / sysconf(_SC_CLK_TCK);
    AUTO_DIR DIR *proc = dir_open_at(proc_fd, ".");
    for (struct process process; next_process(proc, &process);) {
        const int64_t *field = process.field;
        totals.cpu_us += (field[STAT_CHILD_USER_TICKS] + field[STAT_CHILD_SYSTEM_TICKS]) * tick_us;
        if (process.pid == INIT_PID)
            continue;
        totals.cpu_us += (field[STAT_USER_TICKS] + field[STAT_SYSTEM_TICKS]) * tick_us;
        if (is_skipped(sampler, proc_fd, &process))
            continue;
        totals.tasks += field[STAT_THREADS];
        totals.resident_bytes += resident_bytes(&process);
    }
    return totals;
}

void sampler_take(struct sampler *sampler, int proc_fd, int64_t memory_limit, int64_t written_bytes)
{
    /* The sum falls for good when a child that nobody waits for ends, but its time stays spent.
     * It falls for one walk when a child is waited for just after its parent was read. */
    struct totals totals = add_up(sampler, proc_fd);
    if (totals.cpu_us < sampler->last_sum_us)
        totals = add_up(sampler, proc_fd);
    sampler->cpu_us += MAX(totals.cpu_us - sampler->last_sum_us, 0);
    sampler->last_sum_us = totals.cpu_us;
    sampler->tasks = totals.tasks;
    sampler->last_rss = totals.resident_bytes;

    const int64_t rss = totals.resident_bytes + written_bytes;
    sampler->memory_bytes = 0;
    const int64_t ignored_growth = sampler->rss_at_last_count / (sampler->is_last ? 100 : 10);
    if (memory_limit && rss > MIN(memory_limit, sampler->rss_at_last_count + ignored_growth)) {
        sampler->rss_at_last_count = MAX(sampler->rss_at_last_count, rss);
        sampler->counted_bytes = count_memory(sampler, proc_fd);
        sampler->counted_rss = totals.resident_bytes;
        sampler->memory_bytes = sampler->counted_bytes + written_bytes;
        sampler->memory_peak_bytes = MAX(sampler->memory_peak_bytes, sampler->memory_bytes);
    }
}

void sampler_restart(struct sampler *sampler)
{
    const bool stands = sampler->last_rss > sampler->counted_rss / 10 * 9;
    sampler->cpu_us = sampler->memory_bytes = 0;
    sampler->is_last = false;
    sampler->memory_peak_bytes = stands ? sampler->counted_bytes : 0;
    sampler->rss_at_last_count = stands ? sampler->counted_rss : 0;
}

bool throttle_should_pause(struct throttle *throttle, int64_t cpu_us, int64_t cpu_millis)
{
    enum { BURST_US = 100000, TICK_ERROR_US = 30000 };
    const int64_t now = steady_us();
    const int64_t most = BURST_US * cpu_millis / 1000;
    int64_t earned =
        throttle->last_time_us ? (now - throttle->last_time_us) * cpu_millis / 1000 : most;
    throttle->credit_us =
        MIN(throttle->credit_us + earned - (cpu_us - throttle->last_cpu_us), most);
    throttle->last_cpu_us = cpu_us;
    throttle->last_time_us = now;
    return throttle->credit_us < -TICK_ERROR_US;
}
