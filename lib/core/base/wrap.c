#include "core/base/wrap.h"

#include <sys/ioctl.h>

#include "core/base/text.h"

static const char margin[] = "      + ";
enum { MARGIN_COLUMNS = sizeof margin - 1, TAB_COLUMNS = 8, USUAL_COLUMNS = 80 };
/* A longer word is split, so that little of a row stays empty. */
enum { WORD_BYTES_MAX = 32 };

size_t terminal_columns(int fd)
{
    struct winsize size = {0};
    if (ioctl(fd, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

/* Terminals disagree on which characters are wide, so each beyond ASCII is given two columns. */
static size_t columns_of(char first_byte, size_t column)
{
    if (first_byte == '\t')
        return TAB_COLUMNS - column % TAB_COLUMNS;
    return (uint8_t)first_byte < 0x80 ? 1 : 2;
}

/* How many bytes of `line` go into a row of which `column` columns are taken. At least one. */
static size_t row_len(struct bytes line, size_t column, size_t columns)
{
    size_t after_space = 0;
    for (size_t at = 0; at < line.len;) {
        column += columns_of(line.data[at], column);
        if (column > columns && at > 0)
            return after_space > 0 && at - after_space <= WORD_BYTES_MAX ? after_space : at;
        if (line.data[at] == ' ')
            after_space = at + 1;
        uint32_t c;
        const size_t len = utf8_decode(line.data + at, line.len - at, &c);
        at += MAX(len, 1);
    }
    return line.len;
}

void text_add_indented(struct buf *out, struct bytes text, const char *indent)
{
    while (text.len > 0) {
        const struct bytes line = bytes_take_line(&text);
        buf_add_text(out, indent);
        buf_add(out, line.data, line.len);
        buf_add_char(out, '\n');
    }
}

void text_add_wrapped(struct buf *out, struct bytes text, size_t columns)
{
    while (text.len > 0) {
        struct bytes line = bytes_take_line(&text);
        for (size_t column = 0; line.len > 0; column = MARGIN_COLUMNS) {
            if (column > 0)
                buf_printf(out, "\n%s", margin);
            const size_t len = columns ? row_len(line, column, columns) : line.len;
            buf_add(out, line.data, len);
            line = (struct bytes){line.data + len, line.len - len};
        }
        buf_add_char(out, '\n');
    }
}
