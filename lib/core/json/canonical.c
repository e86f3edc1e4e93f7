#include "core/json/canonical.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/json/output.h"

static bool add_value(struct output *out, json_t *value, struct error *err);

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

static bool add_object(struct output *out, json_t *object, struct error *err)
{
    AUTO_FREE const char **keys = must_malloc(json_object_size(object) * sizeof *keys);
    size_t count = 0;
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member)
        keys[count++] = key;
    qsort(keys, count, sizeof *keys, compare_keys);

    buf_add_char(out->text, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buf_add_char(out->text, ',');
        output_add_string(out, bytes_of(keys[i]), ESCAPE_CANONICAL);
        buf_add_char(out->text, ':');
        if (!add_value(out, json_object_get(object, keys[i]), err))
            return fail_in(err, "%.80s", keys[i]);
    }
    buf_add_char(out->text, '}');
    return true;
}

static bool add_array(struct output *out, json_t *array, struct error *err)
{
    buf_add_char(out->text, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0)
            buf_add_char(out->text, ',');
        if (!add_value(out, json_array_get(array, i), err))
            return false;
    }
    buf_add_char(out->text, ']');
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

static bool add_value(struct output *out, json_t *value, struct error *err)
{
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        return add_object(out, value, err);
    case JSON_ARRAY:
        return add_array(out, value, err);
    case JSON_INTEGER:
    case JSON_REAL:
        return add_number(out->text, value, err);
    case JSON_STRING:
        output_add_string(out, (struct bytes){json_string_value(value), json_string_length(value)},
                          ESCAPE_CANONICAL);
        return true;
    default:
        buf_add_text(out->text, json_is_null(value)   ? "null"
                                : json_is_true(value) ? "true"
                                                      : "false");
        return true;
    }
}

bool canonical_add(struct buf *out, json_t *value, struct error *err)
{
    return add_value(&(struct output){out}, value, err);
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
    struct output out = {&piece, &(struct doc_sink){hash_piece, &stream}};
    sha256_begin(&stream);
    if (!add_value(&out, value, err) || !output_flush(&out))
        return false;
    *hash = sha256_end(&stream);
    return true;
}
