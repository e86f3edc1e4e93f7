/* A program in splice(2) or sendfile(2) can sleep with a pipe's lock, and whoever then touches the
 * other end sleeps too, deaf even to SIGKILL. So the server shares no pipe with the program: the
 * relay copies between the pipes of the two, and the server can always kill the program. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* The server's side. `ends` are of stdin, stdout and stderr. Each goes to the relay, and is
 * replaced by a pipe to it. False with errno set. */
MUST_USE bool pump_insert(int relay, int *const ends[3]);
/* Once the program is dead: each output ends when what it left has been passed on. */
void pump_finish(int relay, pid_t relay_pid);

/* The relay's side. Returns when the server has gone, or false with errno set. */
MUST_USE bool pump_run(int server);
