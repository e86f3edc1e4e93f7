/* A process that leads a new process group, and kills that group when its parent dies, of SIGKILL
 * too. PR_SET_PDEATHSIG alone would end a script and spare what the script had started. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* Returns the group, or -1 with errno. It lasts no longer than the calling thread. */
pid_t process_group_start(void);
/* Kills the group, if there is one. */
void process_group_stop(const pid_t *group);
#define AUTO_WATCHDOG CLEANUP(process_group_stop)
