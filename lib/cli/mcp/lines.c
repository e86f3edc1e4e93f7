#include "cli/mcp/lines.h"

#include <string.h>

#include "core/base/units.h"
#include "core/json/extent.h"

void mcp_lines_free(struct mcp_lines *lines)
{
    buf_free(&lines->text);
    *lines = (struct mcp_lines){0};
}

static void outline_add(struct mcp_outline *outline, struct bytes piece)
{
    for (size_t i = 0; i < piece.len; i++) {
        const char c = piece.data[i];
        const bool is_token = !outline->in_string;
        outline->in_string = is_token ? c == '"' : outline->after_backslash || c != '"';
        outline->after_backslash = !is_token && !outline->after_backslash && c == '\\';
        if (is_token && (c == '}' || c == ']') && outline->depth > 0)
            outline->depth--;
        if (outline->depth <= 1 && outline->len < sizeof outline->text)
            outline->text[outline->len++] = c;
        if (is_token && (c == '{' || c == '['))
            outline->depth++;
    }
}

static void add_piece(struct mcp_lines *lines, struct bytes piece)
{
    if (!lines->is_too_long && lines->text.len + piece.len > (size_t)MCP_MESSAGE_BYTES_MAX) {
        lines->is_too_long = true;
        outline_add(&lines->outline, buf_bytes(&lines->text));
        buf_free(&lines->text);
    }
    if (lines->is_too_long)
        outline_add(&lines->outline, piece);
    else
        buf_add(&lines->text, piece.data, piece.len);
}

/* Before the parser builds anything, since a short value takes far more memory than its text. */
static bool check_extent(struct bytes text, struct mcp_line *out)
{
    AUTO_BUF struct buf copy = {0}; /* the scan blanks comments, which are no JSON */
    buf_add(&copy, text.data, text.len);
    struct extent_scan scan = {0};
    const enum extent_outcome outcome = scan_document(&scan, copy.data, copy.len);
    if (outcome != EXTENT_TOO_DEEP && scan.values <= MCP_MESSAGE_VALUES_MAX)
        return true;
    return fail(&out->err, REASON_BAD_INPUT,
                "the message has more than %d values, or is nested more than %d deep",
                MCP_MESSAGE_VALUES_MAX, DOC_DEPTH_MAX);
}

/* `text` starts with something other than a space. */
static void parse(struct pool *pool, struct bytes text, struct mcp_line *out)
{
    if (*text.data != '{') {
        out->verdict = *text.data == '[' ? LINE_NOT_MESSAGE : LINE_NOT_JSON;
        error_set(&out->err, REASON_BAD_INPUT, "expected one JSON object on each line%s",
                  *text.data == '[' ? ", not a batch" : "");
    } else if (!check_extent(text, out)) {
        out->verdict = LINE_NOT_MESSAGE;
    } else {
        json_t *doc = doc_parse(text, 1, &out->err);
        out->doc = doc ? doc_keep(pool, doc) : NULL;
        out->verdict = doc ? LINE_GOOD : LINE_NOT_JSON;
    }
}

static bool end_line(struct mcp_lines *lines, struct pool *pool, struct mcp_line *out)
{
    struct bytes text = buf_bytes(&lines->text);
    while (text.len > 0 && is_space(*text.data))
        text = (struct bytes){text.data + 1, text.len - 1};
    *out = (struct mcp_line){.size = text.len};
    if (lines->is_too_long) {
        out->verdict = LINE_NOT_MESSAGE;
        error_set(&out->err, REASON_BAD_INPUT, "the message is longer than the limit of %s",
                  quantity_format(MCP_MESSAGE_BYTES_MAX, UNIT_BYTES).text);
    } else if (text.len > 0) {
        parse(pool, text, out);
    }
    if (out->verdict != LINE_GOOD) {
        struct mcp_outline *outline = &lines->outline;
        outline_add(outline, text);
        json_t *doc = doc_keep(pool, json_loadb(outline->text, outline->len, 0, NULL));
        out->doc = json_is_object(doc) ? doc : NULL;
    }
    mcp_lines_free(lines);
    return out->doc || out->verdict != LINE_GOOD;
}

bool mcp_lines_next(struct mcp_lines *lines, struct bytes *input, struct pool *pool,
                    struct mcp_line *out)
{
    while (input->len > 0) {
        const bool has_end = memchr(input->data, '\n', input->len) != NULL;
        add_piece(lines, bytes_take_line(input));
        if (has_end && end_line(lines, pool, out))
            return true;
    }
    return false;
}
