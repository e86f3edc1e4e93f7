#include "core/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text);
    size_t suffix_len = strlen(suffix);
    return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

bool is_same_text(const char *text, const char *other)
{
    return text && other && strcmp(text, other) == 0;
}

bool is_word(const char *text, const char *others)
{
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr(others, *c))
            return false;
    return *text != '\0';
}

int64_t number_after(const char *text, const char *key)
{
    for (const char *line = text; *line; line += strspn(line, "\n")) {
        if (starts_with(line, key))
            return strtoll(line + strlen(key), NULL, 10);
        line += strcspn(line, "\n");
    }
    return -1;
}

size_t utf8_decode(const char *text, size_t len, uint32_t *code_point)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t width = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || width > len)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> width);
    for (size_t i = 1; i < width; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[width] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return width;
}

char *utf8_put(char *to, uint32_t code_point)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    *to++ = (char)(leads[more] | code_point >> 6 * more);
    while (more-- > 0)
        *to++ = (char)(0x80 | (code_point >> 6 * more & 0x3f));
    return to;
}

void text_add_utf8(struct buf *out, uint32_t code_point)
{
    char bytes[4];
    buf_add(out, bytes, (size_t)(utf8_put(bytes, code_point) - bytes));
}

/* In whole words of eight bytes. */
static size_t ascii_prefix(const char *text, size_t len)
{
    size_t at = 0;
    for (uint64_t word; len - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
    }
    return at;
}

size_t utf8_valid_prefix(struct bytes text)
{
    size_t at = 0;
    uint32_t code_point;
    for (size_t width = 1; at < text.len && width > 0; at += width)
        width = (uint8_t)text.data[at] < 0x80
                    ? 1 + ascii_prefix(text.data + at + 1, text.len - at - 1)
                    : utf8_decode(text.data + at, text.len - at, &code_point);
    return at;
}

size_t utf8_whole_len(struct bytes text)
{
    for (size_t back = 1; back <= MIN(text.len, 3); back++) {
        const char *lead = text.data + text.len - back;
        uint32_t character;
        if ((uint8_t)*lead >= 0xc0 && utf8_decode(lead, back, &character) == 0)
            return text.len - back;
    }
    return text.len;
}

bool utf8_is_valid(struct bytes text)
{
    return utf8_valid_prefix(text) == text.len;
}

bool is_utf8_text(struct bytes text)
{
    return utf8_is_valid(text) && !memchr(text.data, '\0', text.len);
}

struct bytes utf8_without_bom(struct bytes text)
{
    if (bytes_start_with(text, bytes_of("\xef\xbb\xbf")))
        return (struct bytes){text.data + 3, text.len - 3};
    return text;
}

void text_add_repaired(struct buf *out, struct bytes text)
{
    for (size_t at = 0; at < text.len; at++) {
        size_t valid = utf8_valid_prefix((struct bytes){text.data + at, text.len - at});
        buf_add(out, text.data + at, valid);
        at += valid;
        if (at < text.len)
            buf_add_text(out, "\xef\xbf\xbd");
    }
}

bool steers_display(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

void text_add_escaped(struct buf *out, struct bytes text, enum line_breaks breaks)
{
    for (size_t at = 0; at < text.len;) {
        uint32_t c;
        size_t width = utf8_decode(text.data + at, text.len - at, &c);
        bool is_kept_break = breaks == KEEP_LINE_BREAKS && (c == '\n' || c == '\t');
        if (width > 0 && (is_kept_break || !steers_display(c)))
            buf_add(out, text.data + at, width);
        else if (width > 1)
            buf_printf(out, "\\u%04x", c);
        else
            buf_printf(out, "\\x%02x", c);
        at += MAX(width, 1);
    }
}

void text_add_excerpt(struct buf *out, const char *message, size_t max)
{
    size_t len = strnlen(message, max);
    while (len > 0 && strchr("\r\n", message[len - 1]))
        len--;
    text_add_escaped(out, (struct bytes){message, len}, ESCAPE_LINE_BREAKS);
}

void percent_encode_except(const char *text, const char *kept, struct buf *out)
{
    for (; *text; text++) {
        if (isalnum((uint8_t)*text) || strchr("-._~", *text) || strchr(kept, *text))
            buf_add_char(out, *text);
        else
            buf_printf(out, "%%%02X", (uint8_t)*text);
    }
}

void percent_encode(const char *text, struct buf *out)
{
    percent_encode_except(text, "", out);
}

void text_add_quoted(struct buf *out, struct bytes text)
{
    AUTO_BUF struct buf quoted = {0};
    for (size_t at = 0; at < text.len; at++) {
        if (text.data[at] == '"' || text.data[at] == '\\')
            buf_add_char(&quoted, '\\');
        buf_add_char(&quoted, text.data[at]);
    }
    const bool is_plain =
        strlen(buf_text(&quoted)) == quoted.len && is_word(buf_text(&quoted), "-_./:@=+*");
    buf_add_text(out, is_plain ? "" : "\"");
    text_add_escaped(out, buf_bytes(&quoted), ESCAPE_LINE_BREAKS);
    buf_add_text(out, is_plain ? "" : "\"");
}

void text_add_names(struct buf *out, const struct strings *names, size_t most)
{
    for (size_t i = 0; i < MIN(names->count, most); i++) {
        buf_add_text(out, i > 0 ? ", " : "");
        text_add_quoted(out, bytes_of(names->items[i]));
    }
    if (names->count > most)
        buf_printf(out, " and %zu more", names->count - most);
}

enum { NAME_LEN_MAX = 64 };

static size_t edit_distance(const char *a, const char *b)
{
    size_t b_len = strnlen(b, NAME_LEN_MAX);
    size_t row[NAME_LEN_MAX + 1];
    for (size_t j = 0; j <= NAME_LEN_MAX; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < NAME_LEN_MAX; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_len; j++) {
            bool differs = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]);
            size_t replaced = diagonal + differs;
            size_t skipped = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, skipped);
        }
    }
    return row[b_len];
}

const char *nearest_name(const char *word, const char *const names[], size_t count)
{
    const size_t too_far = MAX(strnlen(word, NAME_LEN_MAX) / 3, 2) + 2;
    const char *best = NULL;
    size_t best_distance = too_far;
    for (size_t i = 0; i < count; i++) {
        if (!names[i])
            continue;
        size_t distance = edit_distance(word, names[i]);
        /* "memory" for "memory_bytes" is many edits, but plainly meant. */
        if (distance >= too_far - 1)
            distance = strlen(word) > 2 && starts_with(names[i], word) ? too_far - 1 : too_far;
        if (distance < best_distance) {
            best = names[i];
            best_distance = distance;
        }
    }
    return best;
}

void text_add_choices(struct buf *out, const char *const names[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (names[i])
            buf_printf(out, "%s%s", names[i], i + 2 < count ? ", " : i + 1 < count ? " or " : "");
}

bool choice_parse(const char *text, struct names choices, unsigned *out, struct error *err)
{
    int index = name_index(choices.items, choices.count, text);
    if (index < 0) {
        AUTO_BUF struct buf expected = {0};
        text_add_choices(&expected, choices.items, choices.count);
        return fail(err, REASON_BAD_INPUT, "expected %s, but found \"%.40s\"", buf_text(&expected),
                    text);
    }
    *out = (unsigned)index;
    return true;
}
