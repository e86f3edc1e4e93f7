/* How the stream from sbx-pod gets from the relay to the server. */
#pragma once

#include <sys/types.h>

#include "core/base/error.h"

struct handshake {
    int from;
    int to;
    int relay; /* which exits when this is closed */
    pid_t relay_pid;
};

/* Takes one relay, and then listens no more. Gives up when `signals` tells of a termination. */
MUST_USE bool handshake_await(int signals, struct handshake *out, struct error *err);

/* Empties a signalfd. Returns whether the kubelet, and not the program, has sent SIGTERM. */
bool is_told_to_terminate(int signals);
