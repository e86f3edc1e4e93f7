/* Private to this directory: a position in a source, with lines as its language counts them. */
#pragma once

#include "core/base/buf.h"
#include "core/base/lint_class.h"

struct cursor {
    struct bytes source;
    enum lint_language language;
    size_t offset;
    uint32_t line;
    uint32_t column;
};

struct cursor cursor_start(struct bytes source, enum lint_language language);
/* At a line break, or at the end of the source. */
bool cursor_ends_line(const struct cursor *cursor);
/* Moves past one character or line break. Returns false at the end. */
bool cursor_step(struct cursor *cursor);
