/* What the program uses and runs into: from the container's cgroup where that can be seen, from
 * /proc and from the workspace. */
#pragma once

#include <sys/types.h>

#include "core/base/buf.h"
#include "sandbox/jail/sampler.h"
#include "sandbox/wire/frames.h"

struct meter {
    int proc_fd;
    int disk_fd;
    bool sees_cpu_cgroup;
    struct sampler sampler;
    struct wire_usage usage;

    /* As the program started. */
    int64_t cpu_us;
    int64_t memory_peak_bytes;
    int64_t oom_kills;
    int64_t given_bytes;
    int64_t given_files;
};

struct wire_hello meter_describe_pod(void);
/* In the container so far; negative where that cannot be seen. */
int64_t meter_count_oom_kills(void);
/* `padding_bytes` of memory are not the program's, and nor is what the disk now holds. */
void meter_start(struct meter *meter, int proc_fd, int disk_fd, int64_t padding_bytes);
/* Updates the usage, and returns the limit that the program has passed, if any. `unseen_tasks` is
 * added to the count of those in /proc. */
enum wire_cause meter_read(struct meter *meter, const struct wire_start *limits, int unseen_tasks);
/* A count of the CPU time of all but the caller and the relay, which is cheap to take. */
int64_t meter_cpu_us(struct meter *meter, pid_t relay);
/* The sum of the CPU clocks of these, each a pid_t. It is negative if one cannot be read. */
int64_t meter_cpu_ns_of(struct bytes pids);
/* Sets only the amounts of memory and disk. */
struct wire_idle meter_count_held(const struct meter *meter, struct wire_padding padding);
