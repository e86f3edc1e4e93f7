#include "core/json/extent.h"

#include "core/json/block.h"

static enum extent_outcome scan_bracket(struct extent_scan *scan, char c)
{
    if (c == '}' || c == ']') {
        if (scan->open[--scan->depth] != (c == '}' ? '{' : '['))
            return EXTENT_MALFORMED;
        return scan->depth == 0 ? EXTENT_CLOSED : EXTENT_MORE;
    }
    /* This is what notices that a line was left open and the next one has begun. */
    bool value_may_follow =
        scan->depth == 0 || scan->last_token == ':' ||
        (scan->open[scan->depth - 1] == '[' && is_one_of(scan->last_token, "[,"));
    if (!value_may_follow)
        return EXTENT_MALFORMED;
    if (scan->depth == DOC_DEPTH_MAX)
        return EXTENT_TOO_DEEP;
    scan->open[scan->depth++] = c;
    return EXTENT_MORE;
}

/* Whether the character at `at` was part of a comment. */
static bool blank_comment(struct extent_scan *scan, char *at)
{
    if (scan->in_comment) {
        scan->in_comment = !ends_line(*at);
    } else if (*at == '#') {
        scan->in_comment = true;
    } else if (*at == '/' && at[-1] == '/') {
        scan->in_comment = true;
        at[-1] = ' ';
    }
    if (scan->in_comment)
        *at = ' ';
    return scan->in_comment;
}

/* How much of a string can be passed over: not its end, a line's, or half of an escape. */
static size_t string_len(const char *start, const char *end)
{
    const char *at = start;
    while (end - at > BLOCK_BYTES) {
        if (*at == '\\' && at[1] != '\n') {
            at += 2;
            continue;
        }
        const block bytes = block_at(at);
        const size_t len = block_len_before((bytes == '"') | (bytes == '\\') | (bytes == '\n'));
        if (len == 0)
            break;
        at += len;
    }
    return (size_t)(at - start);
}

enum extent_outcome scan_document(struct extent_scan *scan, char *text, size_t len)
{
    enum extent_outcome outcome = EXTENT_MORE;
    while (outcome == EXTENT_MORE && scan->len < len) {
        char *at = text + scan->len++;
        const char c = *at;
        if (scan->in_string) {
            if (c == '\n')
                outcome = EXTENT_MALFORMED;
            scan->in_string = scan->after_backslash || c != '"';
            scan->after_backslash = !scan->after_backslash && c == '\\';
            if (scan->in_string && !scan->after_backslash && outcome == EXTENT_MORE)
                scan->len += string_len(at + 1, text + len);
        } else if (!blank_comment(scan, at) && !is_space(c) && c != '/') {
            scan->in_string = c == '"';
            if (is_one_of(c, "{[]}"))
                outcome = scan_bracket(scan, c);
            if (is_one_of(c, "{[,") && ++scan->values > DOC_VALUES_MAX)
                outcome = EXTENT_TOO_MANY;
            scan->last_token = c;
        }
    }
    return outcome;
}
