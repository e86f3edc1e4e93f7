/* The stdin, stdout and stderr that all steps share, so that an interpreter or a background process
 * keeps its descriptors. The first is a file, which is rewritten for each step. */
#pragma once

#include "helper/steps/protocol.h"

struct shared_stdio {
    int fds[3]; /* what processes get */
    int input_writer;
    bool has_input;
    int readers[2];
    size_t bytes_left[2]; /* of a step that has ended */
    struct buf recovered; /* to follow its stdout */
};

/* These two fail with errno. */
MUST_USE bool stdio_open(struct shared_stdio *streams, int home);
MUST_USE bool stdio_add_input(struct shared_stdio *streams, struct bytes piece);
void stdio_begin_step(const struct shared_stdio *streams);
void stdio_clear_input(struct shared_stdio *streams);

/* Sends a piece of what stdout (0) or stderr (1) holds. */
void stdio_forward(const struct shared_stdio *streams, unsigned index, struct link *link);
/* What the pipes hold now is the step's. What comes later is left for the next. */
void stdio_end_step(struct shared_stdio *streams);
/* Adds what a dead Python had not flushed; see sandbox/jail/stdout_buffer.h. */
void stdio_recover(struct shared_stdio *streams, int home);
/* Sends the rest while the link has room, and returns whether that was all. */
bool stdio_drain(struct shared_stdio *streams, struct link *link);
