/* Taking connections, and giving each a thread. */
#pragma once

#include "helper/egress/proxy.h"

/* Returns when the runner hangs up, with threads still running: the caller must _exit. */
MUST_USE bool server_run(const struct proxy_server *proxy, struct error *err);

/* connection.c: takes `fd`, which leads to `endpoint` and does not block, and serves it. */
void connection_serve(const struct proxy_server *proxy, int fd, struct ip_endpoint endpoint);
