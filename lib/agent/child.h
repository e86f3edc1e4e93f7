/* The program's processes, as process 1 sees them. */
#pragma once

#include "agent/delivery.h"

struct child {
    int64_t other_tasks; /* from child_count_others */
    pid_t pid;
    bool has_ended; /* the main process has, with `wait_status` */
    int wait_status;
};

/* How many tasks RLIMIT_NPROC already counts for this uid, such as the pod's pause process, which
 * cannot be seen from here. 0 on a kernel that ignores the limit. */
int64_t child_count_others(void);

/* Returns once the command is executed, or could not be. `ends` get our side of its three pipes. */
MUST_USE bool child_start(struct child *child, const struct delivery *delivery,
                          const struct wire_start *limits, int *const ends[3],
                          struct jail_report *failure);
/* Returns whether more may be waiting. */
bool child_reap(struct child *child);
/* Kills every process but the caller and the relay. Returns whether none was left to kill. */
bool child_sweep(struct child *child, int proc_fd, pid_t relay);
