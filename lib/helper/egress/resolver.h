/* The sandbox's name server. A granted name leads to the proxy, and any other is a denial. It asks
 * no other server, so no query carries anything out. */
#pragma once

#include "helper/egress/proxy.h"

/* Answers the next query on a UDP socket, and never waits. */
void resolver_serve_datagram(const struct proxy_server *proxy, int fd);
/* Takes `fd`, a connection that does not block, brings one query and then ends. */
void resolver_serve_relayed(const struct proxy_server *proxy, int fd);

/* A look-up that this never follows becomes a denial when the run ends. */
void resolver_note_contact(const struct proxy_server *proxy, const struct host *host);
