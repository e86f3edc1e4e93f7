#include "core/json/output.h"

#include "core/base/text.h"
#include "core/json/block.h"

enum { PIECE_BYTES = 64 * 1024, SLICE_BYTES = 4096, ESCAPE_BYTES_MAX = 6 };

bool output_flush(struct output *out)
{
    if (out->sink && out->text->len > 0) {
        out->has_failed =
            out->has_failed || !out->sink->write(out->sink->context, buf_bytes(out->text));
        buf_resize(out->text, 0);
    }
    return !out->has_failed;
}

static char *put_escape(char *to, uint32_t c, const char *digits)
{
    static const char opening[] = {'\\', 'u', '0', '0'};
    memcpy(to, opening, sizeof opening);
    if (c > 0xff) {
        to[2] = digits[c >> 12];
        to[3] = digits[c >> 8 & 15];
    }
    to[4] = digits[c >> 4 & 15];
    to[5] = digits[c & 15];
    return to + ESCAPE_BYTES_MAX;
}

/* A run's record is compared with its line in the audit log, so even the case of a digit must stay
 * what it has been. */
static char *put_ascii_escape(char *to, uint8_t c, enum escaping escaping)
{
    static const char letters[0x80] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                       ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};
    if (!letters[c])
        return put_escape(to, c,
                          escaping == ESCAPE_CANONICAL ? "0123456789abcdef" : "0123456789ABCDEF");
    *to++ = '\\';
    *to++ = letters[c];
    return to;
}

/* A document may reach a terminal, and some readers end a line at U+0085 or U+2028. Returns the
 * character's length if it is one of those. Only three bytes can begin one. */
static size_t steering_len(const char *text, const char *end, uint32_t *c)
{
    if (*text != '\xc2' && *text != '\xd8' && *text != '\xe2')
        return 0;
    const size_t len = utf8_decode(text, (size_t)(end - text), c);
    return steers_display(*c) ? len : 0;
}

/* Takes the characters that begin before `stop`, and returns where the next one does. */
static const char *add_slice(struct buf *text, const char *from, const char *stop, const char *end,
                             enum escaping escaping)
{
    char *to = buf_reserve(text, (size_t)(stop - from) * ESCAPE_BYTES_MAX);
    while (from < stop) {
        uint32_t c;
        size_t len = 1;
        if (is_plain_byte(*from)) {
            to += len = copy_plain(to, from, stop);
        } else if ((uint8_t)*from < 0x80) {
            to = put_ascii_escape(to, (uint8_t)*from, escaping);
        } else if (escaping == ESCAPE_FOR_DISPLAY && steering_len(from, end, &c) > 0) {
            to = put_escape(to, c, "0123456789abcdef");
            len = steering_len(from, end, &c);
        } else {
            *to++ = *from;
        }
        from += len;
    }
    buf_resize(text, (size_t)(to - text->data));
    return from;
}

void output_add_string(struct output *out, struct bytes string, enum escaping escaping)
{
    const char *end = string.data + string.len;
    buf_add_char(out->text, '"');
    for (const char *at = string.data; at < end && !out->has_failed;) {
        at = add_slice(out->text, at, at + MIN(SLICE_BYTES, end - at), end, escaping);
        if (out->text->len >= PIECE_BYTES)
            (void)output_flush(out);
    }
    buf_add_char(out->text, '"');
}
