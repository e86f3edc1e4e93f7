/* The server's dealings with the relay, which hands it the stream from sbx-pod and then copies.
 *
 * A program in splice(2) or sendfile(2) can sleep with a pipe's lock, and whoever then touches the
 * other end sleeps too, deaf even to SIGKILL. So the server shares no pipe with the program: the
 * relay copies between the pipes of the two, and the server can always kill the program. */
#pragma once

#include <sys/types.h>

#include "core/base/error.h"
#include "sandbox/wire/link.h"

struct agent_relay {
    int socket; /* it exits when this is closed */
    pid_t pid;
};

/* Takes one relay and its stream, and then listens no more. Gives up when `signals` tells of a
 * termination. */
MUST_USE bool relay_await(int signals, struct agent_relay *out, struct link *link,
                          struct error *err);
/* `ends` are of stdin, stdout and stderr. Each goes to the relay, and is replaced by a pipe to it.
 * False with errno set. */
MUST_USE bool relay_insert(const struct agent_relay *relay, int *const ends[3]);
/* Once the program is dead: each output ends when what it left has been passed on. */
void relay_finish(const struct agent_relay *relay);

/* Empties a signalfd. Returns whether the kubelet, and not the program, has sent SIGTERM. */
bool is_told_to_terminate(int signals);
