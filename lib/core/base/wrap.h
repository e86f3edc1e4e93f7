/* Keeps someone else's text off a terminal's left edge, where it could pass for a row of ours. A
 * long line is broken before the terminal would break it. */
#pragma once

#include "core/base/buf.h"

/* 80 for a terminal that does not know its size, and 0 if `fd` is no terminal. */
size_t terminal_columns(int fd);

/* Appends each line of `text` behind `indent`, and ends the last. */
void text_add_indented(struct buf *out, struct bytes text, const char *indent);

/* Appends the lines of `text`, in which only tabs and line feeds are left unescaped. What does not
 * fit a row goes on behind a margin. With 0 columns, nothing is wrapped. */
void text_add_wrapped(struct buf *out, struct bytes text, size_t columns);
