/* Where there is no cgroup: the program's use, read from the sandbox's /proc at intervals. It can
 * overshoot between two samples, and memory that the kernel holds for it is not seen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sampler {
    int64_t cpu_us; /* never falls */
    int64_t tasks;
    int64_t memory_bytes;
    int64_t inherited_bytes; /* what a fork has from its template, which does not count */
    int64_t memory_peak_bytes;
    bool skips_attached; /* the tasks and memory of sbx-attach's commands do not count */
    bool is_last; /* no later sample will correct the peak, so a small growth is counted too */

    int64_t last_sum_us;
    int64_t last_rss;
    int64_t rss_at_last_count; /* the highest so far */
    int64_t counted_bytes;     /* the latest count, without files, and the resident size then */
    int64_t counted_rss;
};

/* `written_bytes` is what the program has added to its workspace, which is memory too.
 * With a `memory_limit` of 0, memory is not looked at. */
void sampler_take(struct sampler *sampler, int proc_fd, int64_t memory_limit,
                  int64_t written_bytes);

/* For a live sandbox's next step. The latest count stands until the resident size has changed. */
void sampler_restart(struct sampler *sampler);

/* For a forked jail that has reported JAIL_CREATED. */
void sampler_note_inherited(struct sampler *sampler, int proc_fd);

/* Holds a CPU rate by pausing the program for part of the time. */
struct throttle {
    int64_t credit_us;
    int64_t last_cpu_us;
    int64_t last_time_us;
};

bool throttle_should_pause(struct throttle *throttle, int64_t cpu_us, int64_t cpu_millis);
