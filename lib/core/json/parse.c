#include "core/json/parse.h"

#include <ctype.h>

#include "core/base/text.h"
#include "core/json/block.h"
#include "core/json/extent.h"

enum { SLICE_BYTES = 4096, CHARACTER_BYTES_MAX = 4 };

struct parser {
    const char *at;
    const char *end;
    struct buf decoded; /* the last string that was not plain */
};

static json_t *parse_value(struct parser *parser, int depth);

static void skip_space(struct parser *parser)
{
    while (parser->at < parser->end && is_space(*parser->at))
        parser->at++;
}

static bool take(struct parser *parser, char c)
{
    skip_space(parser);
    if (parser->at == parser->end || *parser->at != c)
        return false;
    parser->at++;
    return true;
}

/* The code unit of the \uXXXX at `at`, or -1. */
static int32_t code_unit_at(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (size_t i = 2; i < 6; i++) {
        const int letter = at[i] | 0x20;
        if (at[i] >= '0' && at[i] <= '9')
            unit = unit << 4 | (at[i] - '0');
        else if (letter >= 'a' && letter <= 'f')
            unit = unit << 4 | (letter - 'a' + 10);
        else
            return -1;
    }
    return unit;
}

/* Each of these two returns the length of what it decoded, or 0. */
static size_t decode_escape(const char *at, const char *end, char **to)
{
    static const char meanings[UINT8_MAX + 1] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (end - at >= 2 && meanings[(uint8_t)at[1]]) {
        *(*to)++ = meanings[(uint8_t)at[1]];
        return 2;
    }
    const int32_t unit = code_unit_at(at, end);
    if (unit < 0)
        return 0;
    if (unit < 0xd800 || unit > 0xdfff) {
        *to = utf8_put(*to, (uint32_t)unit);
        return 6;
    }
    const int32_t low = code_unit_at(at + 6, end);
    if (unit > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0;
    *to = utf8_put(*to, (uint32_t)(0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00)));
    return 12;
}

static size_t decode_beyond_ascii(const char *at, const char *end, char **to)
{
    uint32_t c;
    const size_t len = (uint8_t)*at < 0x80 ? 0 : utf8_decode(at, (size_t)(end - at), &c);
    for (size_t i = 0; i < len; i++)
        *(*to)++ = at[i];
    return len;
}

/* Stops at the closing quote, or after about SLICE_BYTES. */
static bool decode_slice(struct parser *parser)
{
    const char *at = parser->at;
    const char *const end = parser->end;
    const char *const stop = at + MIN(SLICE_BYTES, end - at);
    char *to = buf_reserve(&parser->decoded, SLICE_BYTES + CHARACTER_BYTES_MAX);
    for (size_t len; at < stop && *at != '"'; at += len) {
        if (is_plain_byte(*at))
            to += len = copy_plain(to, at, stop);
        else
            len = *at == '\\' ? decode_escape(at, end, &to) : decode_beyond_ascii(at, end, &to);
        if (len == 0)
            return false;
    }
    buf_resize(&parser->decoded, (size_t)(to - parser->decoded.data));
    parser->at = at;
    return true;
}

/* From after the opening quote. `out` is valid until the next string. */
static bool parse_string(struct parser *parser, struct bytes *out)
{
    const char *plain_end = parser->at;
    while (parser->end - plain_end >= BLOCK_BYTES &&
           block_plain_len(block_at(plain_end)) == BLOCK_BYTES)
        plain_end += BLOCK_BYTES;
    while (plain_end < parser->end && is_plain_byte(*plain_end))
        plain_end++;
    *out = (struct bytes){parser->at, (size_t)(plain_end - parser->at)};
    parser->at = plain_end;
    if (parser->at < parser->end && *parser->at != '"') {
        buf_resize(&parser->decoded, 0);
        buf_add(&parser->decoded, out->data, out->len);
        while (parser->at < parser->end && *parser->at != '"')
            if (!decode_slice(parser))
                return false;
        *out = buf_bytes(&parser->decoded);
    }
    return take(parser, '"');
}

static json_t *parse_object(struct parser *parser, int depth)
{
    json_auto_t *object = json_object();
    AUTO_BUF struct buf key = {0};
    if (take(parser, '}'))
        return json_incref(object);
    do {
        struct bytes name;
        if (!take(parser, '"') || !parse_string(parser, &name) ||
            memchr(name.data, '\0', name.len) || !take(parser, ':'))
            return NULL;
        buf_resize(&key, 0);
        buf_add(&key, name.data, name.len);
        if (json_object_get(object, buf_text(&key)) ||
            json_object_set_new_nocheck(object, buf_text(&key), parse_value(parser, depth)) != 0)
            return NULL;
    } while (take(parser, ','));
    return take(parser, '}') ? json_incref(object) : NULL;
}

static json_t *parse_array(struct parser *parser, int depth)
{
    json_auto_t *array = json_array();
    if (take(parser, ']'))
        return json_incref(array);
    do {
        if (json_array_append_new(array, parse_value(parser, depth)) != 0)
            return NULL;
    } while (take(parser, ','));
    return take(parser, ']') ? json_incref(array) : NULL;
}

/* A number, true, false or null. */
static json_t *parse_word(struct parser *parser)
{
    const char *start = parser->at;
    while (parser->at < parser->end &&
           (isalnum((uint8_t)*parser->at) || is_one_of(*parser->at, "+-.")))
        parser->at++;
    return json_loadb(start, (size_t)(parser->at - start), JSON_DECODE_ANY, NULL);
}

static json_t *parse_value(struct parser *parser, int depth)
{
    struct bytes string;
    if (depth > DOC_DEPTH_MAX)
        return NULL;
    if (take(parser, '"'))
        return parse_string(parser, &string) ? json_stringn_nocheck(string.data, string.len) : NULL;
    if (take(parser, '{'))
        return parse_object(parser, depth + 1);
    return take(parser, '[') ? parse_array(parser, depth + 1) : parse_word(parser);
}

json_t *parse_quickly(struct bytes text)
{
    if (text.len == 0)
        return NULL;
    struct parser parser = {text.data, text.data + text.len};
    json_auto_t *doc = parse_value(&parser, 0);
    buf_free(&parser.decoded);
    skip_space(&parser);
    const bool is_whole = parser.at == parser.end && (json_is_object(doc) || json_is_array(doc));
    return is_whole ? json_incref(doc) : NULL;
}
