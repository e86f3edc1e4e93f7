/* Leaves a pipe's data to its next reader unless the program takes it, as `while read` around a
 * command needs. The first piece is only copied, into a pipe with room for no more. Once the
 * program has read all of that, the rest is passed on ahead of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct peek {
    bool is_active;
    size_t copied;
    int pipe_bytes; /* the size to give back to `to` */
};

/* Inactive unless `from` is a pipe. */
struct peek peek_start(int from, int to);
/* When `from` is readable, and nothing is copied yet. */
void peek_copy(struct peek *peek, int from, int to);
/* When `to` is writable again, or the program has ended: takes from `from` what it has read.
 * Returns whether that was all. */
bool peek_finish(struct peek *peek, int from, int to);
