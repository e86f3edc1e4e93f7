/* A holder is a detached process that owns one session's live sandbox, so that separate runners can
 * reach it. It gets no contract and no credential. It ends with its sandbox, and that with it. */
#pragma once

#include "run/live/holder_message.h"

#define HOLDER_OPTION "hold-session"

/* Call first: leaves the runner that started it, reads what that has sent, and returns the policy
 * in it. NULL on failure. */
struct policy_watch *holder_detach(struct pool *pool, struct holder_message *setup,
                                   struct error *err);
/* Returns once the sandbox is gone. Whatever goes wrong is told to a runner, or to the audit log.
 */
void holder_serve(struct pool *pool, const struct holder_message *setup, struct backend *backend,
                  struct policy_watch *watch, const char *state_path);
