/* Starts the processes of steps, and signals those of one step alone. */
#pragma once

#include <sys/types.h>

#include "helper/steps/protocol.h"

enum { DRIVER_FD = 9 }; /* the highest that every shell can name */

struct launch {
    const struct strings *argv;
    const struct strings *env;
    const int *stdio;
    int driver_socket; /* becomes DRIVER_FD; or -1 */
};

/* It leads a session of its own, so `kill 0` spares the server. -1 on failure. */
pid_t process_start(const struct launch *launch, struct step_failure *failure);

struct pids {
    pid_t *items;
    size_t count;
};

struct pids processes_list(struct pool *pool);
/* Signals what `leader` has started in its session, and what those have, but for the `earlier`
 * processes and all that descend from them. */
void processes_signal_new(pid_t leader, const struct pids *earlier, int signal);
