/* Works through the queue of calls in order, one step at a time, and preloads while it is empty. */
#pragma once

#include "cli/mcp/protocol.h"
#include "cli/mcp/runner_process.h"
#include "cli/mcp/sessions.h"

enum { MCP_WORKER_FDS = 3 };

struct mcp_worker {
    struct mcp_protocol *protocol;
    struct mcp_sessions sessions;
    struct runner_process runner;

    enum { TASK_NONE, TASK_SET_UP, TASK_PRELOAD, TASK_CALL, TASK_RESET } task;
    struct mcp_session *session; /* the task's */
    struct mcp_pending *pending; /* the call that it is for, or NULL */
    int64_t idle_since_ms;
};

MUST_USE bool mcp_worker_open(struct pool *pool, struct mcp_protocol *protocol,
                              struct mcp_worker *out, struct error *err);
/* Interrupts any step, and deletes the temporary sessions. False if one of them is left. */
MUST_USE bool mcp_worker_close(struct mcp_worker *worker);

/* Does what can be done now. A new step starts only if `may_start`. Fills in what to wait for, and
 * returns until when at most. */
int64_t mcp_worker_advance(struct mcp_worker *worker, bool may_start,
                           struct pollfd fds[MCP_WORKER_FDS]);
