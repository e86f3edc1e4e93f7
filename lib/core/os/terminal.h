/* The caller's terminal, while a program in a sandbox has the use of it through a pty. All that
 * is written there goes through `filter`, and all that is read through terminal_read. */
#pragma once

#include <sys/types.h>
#include <termios.h>

#include "core/base/escape_filter.h"

/* Start it with only `input` and `output` set. */
struct terminal {
    int input;
    int output;
    bool is_raw;
    struct termios saved;
    struct escape_filter filter;
    int64_t status_replies;
    size_t reply_matched; /* how much of one ends what was read */
};

/* Opens the same terminal anew, so that it can be non-blocking for this process alone. -1 if it is
 * another user's, and not the controlling one. */
int terminal_reopen(int fd);
bool terminal_is_in_foreground(int fd);
/* Whether it is in the foreground and reads lines with echo, as a shell leaves it. Otherwise
 * another command of the job is reading a password or single keys. */
bool terminal_is_free(int fd);
/* Whether another command has set modes of its own since terminal_enter_raw. */
bool terminal_is_taken(const struct terminal *terminal);
/* Fails in the background, where the keys are another job's. */
bool terminal_enter_raw(struct terminal *terminal);
/* As read(2). */
ssize_t terminal_read(struct terminal *terminal, char *data, size_t size);
/* Once all output is written. It discards what the program has made the terminal send, which the
 * caller's shell would take for typing. */
void terminal_restore(struct terminal *terminal);

/* Give a pty the terminal's size, and its modes too. */
void terminal_copy_size(const struct terminal *terminal, int pty);
void terminal_copy_modes(const struct terminal *terminal, int pty);
