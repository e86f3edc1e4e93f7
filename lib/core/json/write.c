/* Writes JSON, as a line or in canonical form. jansson's writer takes a string a character at a
 * time, which is too slow for a program's output. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "core/json/block.h"
#include "core/json/canonical.h"

enum { PIECE_BYTES = 64 * 1024, SLICE_BYTES = 4096, ESCAPE_BYTES_MAX = 6, SCALAR_BYTES_MAX = 64 };

struct writer {
    struct buf *text;
    const struct doc_sink *sink; /* NULL: all of the text stays in the buffer */
    bool is_canonical;
    struct error *err; /* only the canonical form can refuse a value */
    bool has_failed;   /* the sink has; it is given no more */
};

static bool flush(struct writer *out)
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
static char *put_ascii_escape(char *to, uint8_t c, bool is_canonical)
{
    static const char letters[0x80] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                       ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};
    if (!letters[c])
        return put_escape(to, c, is_canonical ? "0123456789abcdef" : "0123456789ABCDEF");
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
                             bool is_canonical)
{
    char *to = buf_reserve(text, (size_t)(stop - from) * ESCAPE_BYTES_MAX);
    while (from < stop) {
        uint32_t c;
        size_t len = 1;
        if (is_plain_byte(*from)) {
            to += len = copy_plain(to, from, stop);
        } else if ((uint8_t)*from < 0x80) {
            to = put_ascii_escape(to, (uint8_t)*from, is_canonical);
        } else if (!is_canonical && steering_len(from, end, &c) > 0) {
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

static void add_string(struct writer *out, const char *at, size_t len)
{
    const char *end = at + len;
    buf_add_char(out->text, '"');
    while (at < end && !out->has_failed) {
        at = add_slice(out->text, at, at + MIN(SLICE_BYTES, end - at), end, out->is_canonical);
        if (out->text->len >= PIECE_BYTES)
            (void)flush(out);
    }
    buf_add_char(out->text, '"');
}

struct member {
    const char *key;
    json_t *value;
};

/* In UTF-16, U+E000 to U+FFFF (lead bytes EE and EF) come after the astral planes (F0 to F4). */
static int utf16_rank(uint8_t byte)
{
    return byte == 0xee || byte == 0xef ? byte + 0x10 : byte;
}

static int compare_keys(const void *left, const void *right)
{
    const char *a = ((const struct member *)left)->key;
    const char *b = ((const struct member *)right)->key;
    for (; *a && *a == *b; a++)
        b++;
    return utf16_rank((uint8_t)*a) - utf16_rank((uint8_t)*b);
}

static bool add_value(struct writer *out, const json_t *value);

static bool add_object(struct writer *out, json_t *object)
{
    AUTO_FREE struct member *members = must_malloc(json_object_size(object) * sizeof *members);
    size_t count = 0;
    struct member member;
    json_object_foreach (object, member.key, member.value)
        members[count++] = member;
    if (out->is_canonical)
        qsort(members, count, sizeof *members, compare_keys);

    buf_add_char(out->text, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buf_add_char(out->text, ',');
        add_string(out, members[i].key, strlen(members[i].key));
        buf_add_char(out->text, ':');
        if (!add_value(out, members[i].value))
            return fail_in(out->err, "%.80s", members[i].key);
    }
    buf_add_char(out->text, '}');
    return true;
}

static bool add_array(struct writer *out, const json_t *array)
{
    buf_add_char(out->text, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0)
            buf_add_char(out->text, ',');
        if (!add_value(out, json_array_get(array, i)))
            return false;
    }
    buf_add_char(out->text, ']');
    return true;
}

static bool add_number(struct writer *out, const json_t *number)
{
    const int64_t value = json_integer_value(number);
    if (out->is_canonical &&
        (json_is_real(number) || value > DOC_INTEGER_MAX || value < -DOC_INTEGER_MAX))
        return fail(out->err, REASON_BAD_INPUT, "a number must be whole, and below 2^53");
    char digits[SCALAR_BYTES_MAX];
    const size_t len = json_is_real(number)
                           ? json_dumpb(number, digits, sizeof digits, JSON_ENCODE_ANY)
                           : (size_t)snprintf(digits, sizeof digits, "%" PRId64, value);
    buf_add(out->text, digits, len);
    return true;
}

static bool add_value(struct writer *out, const json_t *value)
{
    static const char *const words[] = {
        [JSON_TRUE] = "true", [JSON_FALSE] = "false", [JSON_NULL] = "null"};
    if (json_is_object(value))
        return add_object(out, (json_t *)value); /* jansson's iterators take no const */
    if (json_is_array(value))
        return add_array(out, value);
    if (json_is_number(value))
        return add_number(out, value);
    if (json_is_string(value))
        add_string(out, json_string_value(value), json_string_length(value));
    else if (value)
        buf_add_text(out->text, words[json_typeof(value)]);
    return true;
}

void doc_add_line(struct buf *out, const json_t *doc)
{
    add_value(&(struct writer){out}, doc);
    buf_add_char(out, '\n');
}

bool doc_write_line(const struct doc_sink *sink, const json_t *doc)
{
    AUTO_BUF struct buf text = {0};
    struct writer out = {&text, sink};
    add_value(&out, doc);
    buf_add_char(&text, '\n');
    return flush(&out);
}

static bool call_print(void *context, struct bytes piece)
{
    bool (*const *print)(struct bytes) = context;
    return (*print)(piece);
}

bool doc_print_line(bool (*print)(struct bytes piece), const json_t *doc)
{
    return doc_write_line(&(struct doc_sink){call_print, (void *)&print}, doc);
}

bool canonical_add(struct buf *out, json_t *value, struct error *err)
{
    return add_value(&(struct writer){out, .is_canonical = true, .err = err}, value);
}

static bool hash_piece(void *stream, struct bytes piece)
{
    sha256_add(stream, piece);
    return true;
}

bool canonical_sha256(json_t *value, struct sha256 *hash, struct error *err)
{
    AUTO_BUF struct buf piece = {0};
    struct sha256_stream stream;
    struct writer out = {&piece, &(struct doc_sink){hash_piece, &stream}, true, err};
    sha256_begin(&stream);
    if (!add_value(&out, value) || !flush(&out))
        return false;
    *hash = sha256_end(&stream);
    return true;
}
