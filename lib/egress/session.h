/* One connection from a program, from its first request to its last. */
#pragma once

#include "egress/proxy.h"

/* Takes `fd`, and returns when the connection has ended. */
void session_serve(const struct proxy *proxy, int fd);

/* For a connection that there is no room for. Takes `fd`, and never waits for its other end. */
void session_turn_away(int fd);
