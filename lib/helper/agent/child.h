/* The program's processes, as process 1 sees them. */
#pragma once

#include "helper/agent/inputs.h"
#include "helper/agent/relay.h"
#include "sandbox/jail/jail.h"
#include "sandbox/jail/monitor.h"
#include "sandbox/jail/run.h"
#include "sandbox/jail/watchdog.h"

struct agent_child {
    int64_t other_tasks; /* from child_count_others */
    struct agent_relay relay;
    int proc_fd;
    ino_t output_pipes[2]; /* those that the program writes to */
    struct monitor monitor;
    const struct kept_inputs *inputs;
    bool guards_inputs; /* set before it starts, if it has or may get any */
    bool has_loopback;
    bool lacks_monitor;
    struct watchdog watchdog; /* of the relay */
    pid_t pid;
    bool has_ended; /* the main process has, with `wait_status` */
    int wait_status;
};

/* How many tasks RLIMIT_NPROC already counts for this uid, such as the pod's pause process, which
 * cannot be seen from here. 0 on a kernel that ignores the limit. */
int64_t child_count_others(void);

/* The program's pipes, through the relay. `ends` get our side. False with errno set. */
MUST_USE bool child_open_stdio(struct agent_child *child, const struct wire_start *start,
                               int *const ends[3], int stdio[3]);
/* Returns once the command is executed, or could not be. It closes the run's stdio, and has `epoll`
 * wake for the monitor. */
MUST_USE bool child_start(struct agent_child *child, struct jail_run *run,
                          const struct wire_start *limits, int epoll, struct jail_report *failure);
/* Runs the monitor, and returns when to call it again. */
int64_t child_monitor(struct agent_child *child);
/* Runs the monitor and the watchdog. Returns when to call it again, on the steady clock. */
int64_t child_watch(struct agent_child *child);
/* Stops or continues all of them. A pod has no freezer cgroup to write to. */
void child_pause(const struct agent_child *child, bool is_paused);
/* Whether that has taken hold of every thread. */
bool child_is_stopped(const struct agent_child *child);
/* Replaces the content of `pids` with the pid_t of each. */
void child_list(const struct agent_child *child, struct buf *pids);
/* Sets the soft RLIMIT_NPROC of each, while they are stopped, so that there can be `count`. */
void child_limit_tasks(const struct agent_child *child, int64_t count);
/* Returns whether more may be waiting. */
bool child_reap(struct agent_child *child);
/* Kills every process but the caller and the relay. Returns whether none was left to kill. */
bool child_sweep(struct agent_child *child);
/* After that, so that another can be started. */
void child_forget(struct agent_child *child);
