/* Private to this directory: how a run reaches init and the program, which were forked before it
 * was known. The struct goes in a message, and all that it points to in a memfd, which the receiver
 * maps and aims the pointers at. The program's code never has that file, so it can be trusted.
 * Large files of the workspace follow through a pipe instead, and so are copied only once. */
#pragma once

#include "sandbox/jail/run.h"

/* The descriptors that come with the message. The program gets stdio and the content. */
enum { RUN_FD_STDIO, RUN_FD_CONTENT = 3, RUN_FD_RUNNER_STAT, RUN_FD_PIPE, RUN_FD_COUNT };
enum { RUN_FD_PROGRAM_COUNT = RUN_FD_CONTENT + 1 };

struct run_message {
    struct jail_run run;
    size_t command_bytes; /* argv and env come first, and are all that the program maps */
    size_t total_bytes;
    char user_order; /* which init adds, for the program */
};

/* False with errno: ETIME if the deadline or a cancellation comes while it feeds the pipe. */
MUST_USE bool run_message_send(int socket, const struct jail_run *run, int runner_stat,
                               int64_t deadline_ms);

/* None of the rest allocates. The first makes `argv` and `env` usable, and the second all the other
 * lists until it is unmapped. NULL with errno. */
void *run_message_map_command(struct run_message *message, int content);
void *run_message_map_files(struct run_message *message, int content);
/* Writes the content of each plain file, and then of each input, to `fd` in turn. */
MUST_USE bool run_message_copy_file(const struct file *file, int pipe, int fd);
