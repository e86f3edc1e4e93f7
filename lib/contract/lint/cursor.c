#include "contract/lint/cursor.h"

#include <string.h>

#include "core/base/text.h"

struct cursor cursor_start(struct bytes source, enum lint_language language)
{
    return (struct cursor){source, language, source.len - utf8_without_bom(source).len, 1, 1};
}

static size_t line_break_len(const struct cursor *cursor)
{
    const char *at = cursor->source.data + cursor->offset;
    const size_t left = cursor->source.len - cursor->offset;
    if (*at == '\r' && cursor->language != LINT_SHELL)
        return left > 1 && at[1] == '\n' ? 2 : 1;
    if (*at == '\xe2' && cursor->language == LINT_JAVASCRIPT && left >= 3 &&
        (memcmp(at, "\u2028", 3) == 0 || memcmp(at, "\u2029", 3) == 0))
        return 3;
    return *at == '\n';
}

bool cursor_ends_line(const struct cursor *cursor)
{
    return cursor->offset == cursor->source.len || line_break_len(cursor) > 0;
}

bool cursor_step(struct cursor *cursor)
{
    const size_t left = cursor->source.len - cursor->offset;
    if (left == 0)
        return false;
    size_t len = line_break_len(cursor);
    if (len > 0) {
        cursor->line++;
        cursor->column = 1;
    } else {
        len = utf8_decode(cursor->source.data + cursor->offset, left, &(uint32_t){0});
        cursor->column++;
    }
    cursor->offset += MAX(len, 1);
    return true;
}
