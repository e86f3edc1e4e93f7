/* How a file was saved or pasted, where its interpreter misreads that. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/check.h"
#include "contract/lint/cursor.h"
#include "core/base/text.h"

bool form_has_utf16_bom(struct bytes source)
{
    return source.len >= 2 &&
           (memcmp(source.data, "\xff\xfe", 2) == 0 || memcmp(source.data, "\xfe\xff", 2) == 0);
}

/* Every other byte of ASCII in UTF-16 is NUL. A shell drops those, and runs what is left. */
static bool has_alternating_nuls(struct bytes source)
{
    enum { SAMPLE = 8 };
    const size_t len = MIN(source.len, SAMPLE);
    const size_t nul = len > 0 ? strnlen(source.data, len) : 0;
    return nul + 2 < len && source.data[nul + 1] && !source.data[nul + 2];
}

const char *form_encoding_flaw(const struct lint_file *file)
{
    const struct bytes source = file->source;
    if (form_has_utf16_bom(source) || has_alternating_nuls(source))
        return "UTF-16";
    const bool has_bom = utf8_without_bom(source).len < source.len;
    return file->language == LINT_SHELL && has_bom ? "a byte order mark" : NULL;
}

bool form_is_suspect(const struct lint_file *file)
{
    return file->source.len > 0 &&
           (memchr(file->source.data, '\r', file->source.len) || form_encoding_flaw(file));
}

/* To a shell and to JavaScript a fence is valid syntax, with a meaning that nobody intends. */
uint32_t form_opening_fence(const struct lint_file *file)
{
    const struct bytes source = file->source;
    struct cursor cursor = cursor_start(source, file->language);
    while (cursor.offset < source.len && isspace((unsigned char)source.data[cursor.offset]))
        cursor_step(&cursor);
    const bool is_fence =
        source.len - cursor.offset >= 3 && memcmp(source.data + cursor.offset, "```", 3) == 0;
    return is_fence ? cursor.line : 0;
}
