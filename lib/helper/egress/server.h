/* Taking connections, and giving each a thread. */
#pragma once

#include "helper/egress/proxy.h"

/* Beyond this many, a listener's connections wait their turn and a relayed one is turned away. */
enum { CONNECTIONS_MAX = 128 };

/* Returns when the runner hangs up, with threads still running: the caller must _exit. */
MUST_USE bool server_run(const struct proxy_server *proxy, struct error *err);
