/* Runs a command that the operator named: with no shell, for a bounded time, for bounded output. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"
#include "core/base/list.h"

enum { COMMAND_BYTES_MAX = 16 * 1024, COMMAND_NOT_STARTED = -1 };

struct command {
    struct strings argv;
    struct pairs env;   /* on top of the runner's own */
    struct bytes input; /* at most COMMAND_BYTES_MAX */
    int64_t deadline_ms;
    bool is_cancellable;
    bool dies_with_caller; /* and so does what it starts, unless that leaves its process group */
    enum reason failure;   /* of any error but a cancellation */
    size_t output_max;     /* 0: COMMAND_BYTES_MAX */
    const int *stop_fd;    /* NULL, or cancels the command once it is readable */

    /* For one that may ask the user to log in. It stays in the caller's process group, and writes
     * to the caller's stderr if that is a terminal. */
    bool shares_terminal;
    bool reads_stdin;   /* the caller's, in place of `input` */
    struct buf *errors; /* gets its stderr. NULL: that is dropped, since it may quote a secret */
};

/* From here on no command shares the terminal or reads stdin: they belong to another user. */
void command_withhold_terminal(void);

/* Succeeds if it exits with 0. Its stdout is dropped where `output` is NULL. */
MUST_USE bool command_run(const struct command *command, struct buf *output, struct error *err);
/* Likewise, but any exit code will do. If it cannot be started, that is COMMAND_NOT_STARTED, and
 * errno says why. */
MUST_USE bool command_ask(const struct command *command, struct buf *output, int *exit_code,
                          struct error *err);
