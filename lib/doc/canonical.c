#include "doc/canonical.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_string(struct buf *out, const char *text, size_t len)
{
    static const char special[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    size_t plain_from = 0;
    buf_add_char(out, '"');
    for (size_t at = 0; at < len; at++) {
        uint8_t c = (uint8_t)text[at];
        if (c >= 0x20 && c != '"' && c != '\\')
            continue;
        buf_add(out, text + plain_from, at - plain_from);
        plain_from = at + 1;
        const char *found = memchr(special, c, sizeof special - 1);
        if (found)
            buf_add(out, (const char[]){'\\', letters[found - special]}, 2);
        else
            buf_printf(out, "\\u%04x", c);
    }
    buf_add(out, text + plain_from, len - plain_from);
    buf_add_char(out, '"');
}

/* In UTF-16, U+E000 to U+FFFF (lead bytes EE and EF) come after the astral planes (F0 to F4). */
static int utf16_rank(uint8_t byte)
{
    return byte == 0xee || byte == 0xef ? byte + 0x10 : byte;
}

static int compare_keys(const void *left, const void *right)
{
    const uint8_t *a = *(const uint8_t *const *)left;
    const uint8_t *b = *(const uint8_t *const *)right;
    for (; *a && *a == *b; a++)
        b++;
    return utf16_rank(*a) - utf16_rank(*b);
}

static bool add_object(struct buf *out, json_t *object, struct error *err)
{
    AUTO_FREE const char **keys = must_malloc(json_object_size(object) * sizeof *keys);
    size_t count = 0;
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member)
        keys[count++] = key;
    qsort(keys, count, sizeof *keys, compare_keys);

    buf_add_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buf_add_char(out, ',');
        add_string(out, keys[i], strlen(keys[i]));
        buf_add_char(out, ':');
        if (!canonical_add(out, json_object_get(object, keys[i]), err))
            return fail_in(err, "%.80s", keys[i]);
    }
    buf_add_char(out, '}');
    return true;
}

static bool add_array(struct buf *out, json_t *array, struct error *err)
{
    buf_add_char(out, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0)
            buf_add_char(out, ',');
        if (!canonical_add(out, json_array_get(array, i), err))
            return false;
    }
    buf_add_char(out, ']');
    return true;
}

static bool add_number(struct buf *out, const json_t *number, struct error *err)
{
    int64_t value = json_integer_value(number);
    if (json_is_real(number) || value > DOC_INTEGER_MAX || value < -DOC_INTEGER_MAX)
        return fail(err, REASON_BAD_INPUT, "a number must be whole, and below 2^53");
    char digits[24];
    buf_add(out, digits, (size_t)snprintf(digits, sizeof digits, "%" PRId64, value));
    return true;
}

bool canonical_add(struct buf *out, json_t *value, struct error *err)
{
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        return add_object(out, value, err);
    case JSON_ARRAY:
        return add_array(out, value, err);
    case JSON_INTEGER:
    case JSON_REAL:
        return add_number(out, value, err);
    case JSON_STRING:
        add_string(out, json_string_value(value), json_string_length(value));
        return true;
    default:
        buf_add_text(out, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
        return true;
    }
}

bool canonical_sha256(json_t *value, struct sha256 *hash, struct error *err)
{
    AUTO_BUF struct buf form = {0};
    if (!canonical_add(&form, value, err))
        return false;
    *hash = sha256_of(buf_bytes(&form));
    return true;
}
