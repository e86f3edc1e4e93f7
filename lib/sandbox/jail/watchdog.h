/* splice(2) and sendfile(2) hold a pipe's lock while they wait for a socket or a terminal. The
 * runner, or a pod's relay, then sleeps on the other end, and does nothing else meanwhile. So
 * process 1 watches for that, and interrupts those calls, which the kernel then starts again. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct watchdog {
    int reader_stat; /* the stat file, in /proc, of the thread that has the other ends */
    bool is_runners; /* that thread holds the limits, so the program may not run on without it */
    int blocked_checks;
    int64_t next_ms;
};

/* Returns when to call it again, on the steady clock. `proc_fd` is the sandbox's /proc. */
int64_t watchdog_check(struct watchdog *watchdog, int proc_fd);
