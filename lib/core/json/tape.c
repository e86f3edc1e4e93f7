#include "core/json/tape.h"

#include <stdlib.h>

#include "core/base/text.h"
#include "core/json/block.h"

/* Past these, doc_parse says whether the text is well formed. */
enum { SURE_MEMBERS_MAX = 64, SURE_DIGITS_MAX = 15 };

/* Each function takes a place in the tape's own copy of the text, which ends in a block of NULs,
 * and returns the place after what it read, or NULL. */
struct tape_parser {
    struct tape *tape;
    bool is_unsure;
};

static inline char *read_value(struct tape_parser *parser, char *at, struct bytes key, int depth)
    __attribute__((always_inline));

void tape_free(struct tape *tape)
{
    free(tape->values);
    buf_free(&tape->text);
    pool_free(&tape->decoded);
    *tape = (struct tape){0};
}

static inline char *skip_blanks(char *at)
{
    while (*at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
        at++;
    return at;
}

static json_t *decode(struct tape *tape, const char *start, const char *end)
{
    json_t *value =
        json_loadb(start, (size_t)(end - start), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    return value ? doc_keep(&tape->decoded, value) : NULL;
}

/* In place, for a string without a \u escape. */
static bool decode_simply(char *at, const char *end, struct bytes *out)
{
    static const char escapes[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    char *to = at;
    out->data = at;
    for (; at < end; at++) {
        const char *escape = *at == '\\' ? strchr(escapes, *++at) : "";
        if (!escape || (uint8_t)*at < ' ')
            return false;
        *to++ = (char)(*escape ? meanings[escape - escapes] : *at);
    }
    *to = '\0';
    out->len = (size_t)(to - out->data);
    return utf8_is_valid(*out);
}

static char *read_escaped_string(struct tape *tape, char *quote, struct bytes *out)
{
    char *at = quote + 1;
    bool is_simple = true;
    for (; *at && *at != '"'; at += *at == '\\' ? 2 : 1)
        is_simple = is_simple && (*at != '\\' || at[1] != 'u');
    if (!*at)
        return NULL;
    if (is_simple)
        return decode_simply(quote + 1, at, out) ? at + 1 : NULL;
    const json_t *string = decode(tape, quote, at + 1);
    *out = (struct bytes){json_string_value(string), json_string_length(string)};
    return string ? at + 1 : NULL;
}

static inline __attribute__((always_inline)) char *read_string(struct tape *tape, char *quote,
                                                               struct bytes *out)
{
    char *at = quote + 1;
    size_t plain;
    while ((plain = block_plain_len(block_at(at))) == BLOCK_BYTES)
        at += BLOCK_BYTES;
    at += plain;
    if (*at != '"')
        return read_escaped_string(tape, quote, out);
    *at = '\0';
    *out = (struct bytes){quote + 1, (size_t)(at - quote - 1)};
    return at + 1;
}

static char *read_word(struct tape *tape, char *start, int64_t *number)
{
    if (memcmp(start, "null", 4) == 0 || memcmp(start, "true", 4) == 0)
        return start + 4;
    if (memcmp(start, "false", 5) == 0)
        return start + 5;
    char *at = start;
    int64_t sum = 0;
    for (; *at >= '0' && *at <= '9' && at - start < SURE_DIGITS_MAX; at++)
        sum = sum * 10 + (*at - '0');
    if (at > start && (*at == ',' || *at == '}' || *at == ']') &&
        (*start != '0' || at == start + 1)) {
        *number = sum;
        return at;
    }
    at = start + strspn(start, "0123456789+-.eE");
    const json_t *value = decode(tape, start, at);
    if (json_is_integer(value) && json_integer_value(value) <= DOC_INTEGER_MAX)
        *number = MAX(json_integer_value(value), -1);
    return value ? at : NULL;
}

/* A Bloom filter of an object's keys, so that few are compared. */
struct key_filter {
    uint64_t bits[8];
};

static inline bool may_have_seen(struct key_filter *filter, struct bytes key)
{
    if (key.len == 0)
        return true;
    const uint8_t *bytes = (const uint8_t *)key.data;
    const size_t hash =
        key.len * 131 + (size_t)bytes[0] * 37 + (size_t)bytes[key.len / 2] * 7 + bytes[key.len - 1];
    uint64_t *word = &filter->bits[hash / 64 % LEN(filter->bits)];
    const uint64_t before = *word;
    *word |= UINT64_C(1) << hash % 64;
    return *word == before;
}

static bool has_key_since(const struct tape *tape, size_t first, struct bytes key)
{
    for (size_t i = first; i < tape->count; i += tape->values[i].size)
        if (bytes_equal(tape->values[i].key, key))
            return true;
    return false;
}

static char *read_members(struct tape_parser *parser, char *at, int depth)
{
    struct tape *tape = parser->tape;
    struct key_filter filter = {0};
    const size_t first = tape->count;
    if (*at == '}')
        return at + 1;
    for (size_t count = 0;; count++) {
        struct bytes key;
        const char *quote = at;
        if (*at != '"' || !(at = read_string(tape, at, &key)) || *(at = skip_blanks(at)) != ':')
            return NULL;
        if (count >= SURE_MEMBERS_MAX || key.data != quote + 1)
            parser->is_unsure = true;
        else if (may_have_seen(&filter, key) && has_key_since(tape, first, key))
            return NULL;
        if (!(at = read_value(parser, skip_blanks(at + 1), key, depth)))
            return NULL;
        if (*at != ',')
            return *at == '}' ? at + 1 : NULL;
        at = skip_blanks(at + 1);
    }
}

static char *read_items(struct tape_parser *parser, char *at, int depth)
{
    if (*at == ']')
        return at + 1;
    while ((at = read_value(parser, at, (struct bytes){0}, depth)) && *at == ',')
        at = skip_blanks(at + 1);
    return at && *at == ']' ? at + 1 : NULL;
}

static inline char *read_value(struct tape_parser *parser, char *at, struct bytes key, int depth)
{
    struct tape *tape = parser->tape;
    if (tape->count == tape->capacity) {
        tape->capacity = MAX(2 * tape->capacity, 256);
        tape->values = must_realloc(tape->values, tape->capacity * sizeof *tape->values);
    }
    const size_t own = tape->count++;
    struct tape_value *value = &tape->values[own];
    *value = (struct tape_value){key, .number = -1, .size = 1};
    if (*at == '"') {
        at = read_string(tape, at, &value->string);
    } else if (*at != '{' && *at != '[') {
        at = read_word(tape, at, &value->number);
    } else if (depth < JSON_PARSER_MAX_DEPTH) {
        parser->is_unsure |= depth >= DOC_DEPTH_MAX;
        at = (*at == '{' ? read_members : read_items)(parser, skip_blanks(at + 1), depth + 1);
        tape->values[own].size = tape->count - own;
    } else {
        return NULL;
    }
    return at ? skip_blanks(at) : NULL;
}

const struct tape_value *tape_parse(struct tape *tape, struct bytes text)
{
    struct tape_parser parser = {tape};
    if (text.len == 0)
        return NULL;
    tape->count = 0;
    pool_free(&tape->decoded);
    char *copy = buf_reserve(&tape->text, text.len + BLOCK_BYTES);
    memcpy(copy, text.data, text.len);
    memset(copy + text.len, 0, BLOCK_BYTES);
    char *start = skip_blanks(copy);
    if (*start != '{' || read_value(&parser, start, (struct bytes){0}, 0) != copy + text.len)
        return NULL;
    json_auto_t *checked = parser.is_unsure ? doc_parse(text, 1, &(struct error){0}) : NULL;
    return checked || !parser.is_unsure ? tape->values : NULL;
}

const char *tape_search(struct bytes text, struct bytes wanted)
{
    const char *at = text.data;
    const char *const end = text.data + text.len;
    const size_t last = wanted.len - 1;
    while (wanted.len > 0 && (size_t)(end - at) >= last + BLOCK_BYTES) {
        const size_t passed = block_len_before((block_at(at) == (int8_t)wanted.data[0]) &
                                               (block_at(at + last) == (int8_t)wanted.data[last]));
        if (passed == BLOCK_BYTES)
            at += BLOCK_BYTES;
        else if (memcmp(at + passed, wanted.data, wanted.len) == 0)
            return at + passed;
        else
            at += passed + 1;
    }
    for (; (size_t)(end - at) >= wanted.len; at++)
        if (wanted.len == 0 || (*at == *wanted.data && memcmp(at, wanted.data, wanted.len) == 0))
            return at;
    return NULL;
}
