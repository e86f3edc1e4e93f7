/* sbx-attach's side of one attachment, from its request to its last frame. */
#pragma once

#include "run/attach/protocol.h"

struct attach_outcome {
    bool is_answered; /* if not, the runner left before it took the request, and nothing was done */
    const char *step_id; /* to attach to instead, or NULL */
    int exit_code;
};

/* A command gets a pty if stdin and stdout are both a terminal. */
void client_plan_terminal(struct attach_request *request);
/* `control` is from target_connect. Says on stderr whatever goes wrong. */
struct attach_outcome client_run(struct pool *pool, int control,
                                 const struct attach_request *request);
