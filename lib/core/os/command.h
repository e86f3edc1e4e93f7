/* Runs one of the policy's commands: with no shell, for a bounded time, for bounded output. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"
#include "core/base/list.h"

enum { COMMAND_BYTES_MAX = 16 * 1024 };

struct command {
    struct strings argv;
    struct pairs env;   /* on top of the runner's own */
    struct bytes input; /* at most COMMAND_BYTES_MAX */
    int64_t deadline_ms;
    bool is_cancellable;
    bool dies_with_caller; /* and so does what it starts, unless that leaves its process group */
    enum reason failure;   /* of any error but a cancellation */
    size_t output_max;     /* 0: COMMAND_BYTES_MAX */
};

/* Succeeds if it exits with 0. Its stderr is dropped, since it may quote a secret, and so is its
 * stdout where `output` is NULL. */
MUST_USE bool command_run(const struct command *command, struct buf *output, struct error *err);
/* Likewise, but any exit code will do. */
MUST_USE bool command_ask(const struct command *command, struct buf *output, int *exit_code,
                          struct error *err);
