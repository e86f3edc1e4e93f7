/* One connection from a program, from its first request to its last. */
#pragma once

#include "helper/egress/proxy.h"

/* Takes `fd`, which leads to `endpoint` and does not block, and returns when it has ended. */
void connection_serve(const struct proxy_server *proxy, int fd, struct ip_endpoint endpoint);

/* For a connection that there is no room for. Takes `fd`, and never waits for its other end. */
void connection_turn_away(int fd);
