/* A process that deletes one session when it is told to, or when the server is gone, even by
 * SIGKILL. Clients kill a server that takes a few seconds to end. */
#pragma once

#include <sys/types.h>

#include "cli/mcp/settings.h"

struct mcp_cleanup {
    pid_t pid;  /* 0: there is none */
    int socket; /* readable once the process has ended */
};

/* The caller must have no other thread. */
MUST_USE bool mcp_cleanup_start(const struct mcp_settings *settings, const char *session,
                                struct mcp_cleanup *out, struct error *err);
void mcp_cleanup_trigger(const struct mcp_cleanup *cleanup);
/* Waits for the process. If the session is not gone, that has said why on stderr. */
MUST_USE bool mcp_cleanup_finish(struct mcp_cleanup *cleanup);
