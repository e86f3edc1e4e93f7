#include "contract/lint/excerpt.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "core/secret/table.h"

/* Each secret costs a pass over the source. With more, no line of it is shown. */
enum { MASKED_SECRETS_MAX = 32 };
enum { SHOWN_BEFORE_MAX = 80, SHOWN_AFTER_MAX = 100 };

/* A secret is masked wherever it stands, and not only where its context gave it away. */
static void mask(struct buf *masked, struct bytes source, const struct secret *secret)
{
    const char *end = source.data + source.len;
    const char *value = source.data + secret->offset;
    memset(masked->data + secret->offset, '*', secret->len);
    for (const char *at = source.data; (at = memmem(at, (size_t)(end - at), value, secret->len));
         at += secret->len)
        memset(masked->data + (at - source.data), '*', secret->len);
}

void excerpts_open(struct excerpts *excerpts, const struct lint_file *file)
{
    const struct bytes source = file->source;
    excerpts_free(excerpts);
    excerpts->cursor = cursor_start(source, file->language);
    buf_add(&excerpts->masked, source.data, source.len);
    struct secret_search search = {file->secrets, source};
    struct secret secret;
    for (size_t count = 0; !excerpts->is_withheld && secret_search_next(&search, &secret);) {
        mask(&excerpts->masked, source, &secret);
        excerpts->is_withheld = ++count > MASKED_SECRETS_MAX;
    }
}

void excerpts_free(struct excerpts *excerpts)
{
    buf_free(&excerpts->masked);
    *excerpts = (struct excerpts){0};
}

/* Near enough for a caret: accents take no cell, and East Asian scripts and emoji take two. */
static size_t cells_of(uint32_t c)
{
    if ((c >= 0x300 && c <= 0x36f) || (c >= 0x200b && c <= 0x200d))
        return 0;
    bool is_wide = (c >= 0x2e80 && c <= 0xa4cf) || (c >= 0xac00 && c <= 0xd7a3) ||
                   (c >= 0xff00 && c <= 0xff60) || (c >= 0x1f300 && c <= 0x3ffff);
    return is_wide ? 2 : 1;
}

/* Shows the character at `cursor` and moves past it. Returns how many cells it took. */
static size_t add_character(const struct excerpts *excerpts, struct cursor *cursor, struct buf *out)
{
    const size_t offset = cursor->offset;
    const size_t start = out->len;
    cursor_step(cursor);
    const struct bytes text = {excerpts->masked.data + offset, cursor->offset - offset};
    text_add_escaped(out, *text.data == '\t' ? bytes_of("    ") : text, ESCAPE_LINE_BREAKS);
    uint32_t c;
    bool is_one = utf8_decode(out->data + start, out->len - start, &c) == out->len - start;
    return is_one ? cells_of(c) : out->len - start;
}

void excerpts_add(struct excerpts *excerpts, struct buf *out, uint32_t line, uint32_t column)
{
    struct cursor *kept = &excerpts->cursor;
    if (excerpts->is_withheld)
        return;
    while (kept->line < line)
        if (!cursor_step(kept))
            return;
    while (kept->column + SHOWN_BEFORE_MAX < column && !cursor_ends_line(kept))
        cursor_step(kept);

    const size_t start = out->len;
    buf_printf(out, "%5" PRIu32 " ", line);
    const int margin = (int)(out->len - start);
    const char *opening = kept->column > 1 ? "..." : "";
    buf_printf(out, "| %s", opening);
    struct cursor cursor = *kept;
    size_t indent = strlen(opening);
    while (cursor.column < column && !cursor_ends_line(&cursor))
        indent += add_character(excerpts, &cursor, out);
    for (size_t i = 0; i < SHOWN_AFTER_MAX && !cursor_ends_line(&cursor); i++)
        add_character(excerpts, &cursor, out);
    buf_printf(out, "%s\n%*s| %*s^\n", cursor_ends_line(&cursor) ? "" : "...", margin, "",
               (int)indent, "");
}
