#include "core/json/slip.h"

#include <ctype.h>
#include <string.h>

#include "core/base/list.h"
#include "core/base/text.h"
#include "core/os/encoding.h"

#define NO_BREAK_SPACE "\xc2\xa0"

static const char fence_hint[] = "; remove the Markdown fence";
static const char utf8_hint[] = "; save the file as UTF-8";
static const char quote_hint[] = "; JSON takes straight double quotes";

/* Whether `offset` is within an occurrence of `mark`. */
static bool stands_at(struct bytes text, size_t offset, const char *mark)
{
    const size_t len = strlen(mark);
    const size_t from = offset - MIN(offset, len - 1);
    return memmem(text.data + from, MIN(text.len, offset + len) - from, mark, len) != NULL;
}

static bool follows_comma(struct bytes text, size_t offset)
{
    while (offset > 0 && isspace((unsigned char)text.data[offset - 1]))
        offset--;
    return offset > 0 && text.data[offset - 1] == ',';
}

const char *json_slip_hint(struct bytes text, size_t offset)
{
    enum { NEARBY = 8 };
    static const struct pair slips[] = {
        {"```", fence_hint},
        {"/*", "; a comment starts with # or //, and ends with its line"},
        {"'", quote_hint},
        {"\xe2\x80\x9c", quote_hint},
        {"\xe2\x80\x9d", quote_hint},
        {NO_BREAK_SPACE, "; this is a no-break space"},
    };
    if (offset >= text.len)
        return "";
    for (size_t i = 0; i < LEN(slips); i++)
        if (stands_at(text, offset, slips[i].name))
            return slips[i].value;
    if ((text.data[offset] == '}' || text.data[offset] == ']') && follows_comma(text, offset))
        return "; remove the comma before it";
    const struct bytes rest = {text.data + offset, MIN(text.len - offset, NEARBY)};
    if (*encoding_hint(rest))
        return encoding_hint(rest);
    /* jansson stops just before a byte that it cannot decode. */
    const bool is_undecodable = rest.len > 1 && (uint8_t)*rest.data < 0x80 &&
                                utf8_decode(rest.data + 1, rest.len - 1, &(uint32_t){0}) == 0;
    return is_undecodable ? utf8_hint : "";
}

const char *yaml_slip_hint(struct bytes text, size_t line, size_t column)
{
    size_t at = 0;
    for (size_t passed = 0; at < text.len && passed < line; at++)
        passed += text.data[at] == '\n';
    const char *end = memchr(text.data + at, '\n', text.len - at);
    AUTO_BUF struct buf faulty = {0};
    buf_add(&faulty, text.data + at, end ? (size_t)(end - text.data) - at : text.len - at);
    const char *first = buf_text(&faulty) + strspn(buf_text(&faulty), " ");
    if (*first == '\t')
        return "; indent with spaces, not tabs";
    if (starts_with(first, "```"))
        return fence_hint;
    if (column > 0 && column < faulty.len && starts_with(faulty.data + column - 1, "*."))
        return "; a value that starts with * needs quotes";
    if (memmem(text.data, at + faulty.len, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return "; look for a no-break space here or above";
    if (*encoding_hint(text))
        return encoding_hint(text);
    return utf8_is_valid(buf_bytes(&faulty)) ? "" : utf8_hint;
}
