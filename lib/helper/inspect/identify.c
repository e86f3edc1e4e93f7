/* The media type. libmagic sees only a file's head, and takes a table that starts with "MZ" for a
 * program, so its word on what is text is checked against the whole. */
#include <magic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/media.h"
#include "core/base/text.h"
#include "helper/inspect/data.h"

#define PLAIN "text/plain"
#define SVG "image/svg+xml"
#define UNKNOWN "application/octet-stream"

enum { JSON_DEPTH_MAX = 64 };

bool file_begins(const struct inspected_file *file, const char *mark)
{
    const struct bytes head = utf8_without_bom(file->head);
    return head.len >= strlen(mark) && memcmp(head.data, mark, strlen(mark)) == 0;
}

bool file_starts_as_markup(const struct inspected_file *file)
{
    const struct bytes head = utf8_without_bom(file->head);
    size_t at = file->is_utf16 ? 2 : 0;
    while (at < head.len && strchr(" \t\r\n\f", head.data[at])) /* and NUL */
        at++;
    return at < head.len ? head.data[at] == '<' : file->size > CHUNK_BYTES;
}

static bool is_utf8(const struct inspected_file *file)
{
    struct bytes head = file->head;
    while (file->size > CHUNK_BYTES && head.len > CHUNK_BYTES - 4 && !utf8_is_valid(head))
        head.len--;
    return utf8_is_valid(head);
}

/* libmagic knows JSON only whole, so a long document's head is cut at a comma and closed. */
static bool starts_as_json(const struct inspected_file *file)
{
    const struct bytes head = file->head;
    const char *comma = NULL;
    AUTO_BUF struct buf closers = {0};
    AUTO_BUF struct buf closers_at_comma = {0};
    bool is_quoted = false;
    for (size_t i = 0; i < head.len && closers.len < JSON_DEPTH_MAX; i++) {
        const char c = head.data[i];
        if (is_quoted || c == '"') {
            i += c == '\\';
            is_quoted ^= c == '"';
        } else if (c == '{' || c == '[') {
            buf_add_char(&closers, c == '{' ? '}' : ']');
        } else if ((c == '}' || c == ']') && closers.len > 0) {
            closers.len--;
        } else if (c == ',' && closers.len > 0) {
            comma = head.data + i;
            closers_at_comma.len = 0;
            buf_add(&closers_at_comma, closers.data, closers.len);
        }
    }
    if (!comma)
        return false;
    AUTO_BUF struct buf whole = {0};
    buf_add(&whole, head.data, (size_t)(comma - head.data));
    while (closers_at_comma.len > 0)
        buf_add_char(&whole, closers_at_comma.data[--closers_at_comma.len]);
    const char *type = magic_buffer(file->examination->examiner->magic, whole.data, whole.len);
    return type && strcmp(type, "application/json") == 0;
}

/* libmagic takes less than the mark for one of these, such as the "%!TEX" that starts a paper. */
static bool is_written_as_text(const struct inspected_file *file, const char *type,
                               bool is_named_text)
{
    static const struct pair marks[] = {{"application/pdf", "%PDF-"},
                                        {"application/postscript", "%!PS"},
                                        {"application/x-archive", "!<arch>"}};
    for (size_t i = 0; i < LEN(marks); i++)
        if (strcmp(type, marks[i].name) == 0)
            return !is_named_text || file_begins(file, marks[i].value);
    return false;
}

static const char *corrected(const struct inspected_file *file, const char *type)
{
    const enum handling handling = file->extension->handling;
    const bool is_named_text = handling == HANDLED_AS_TEXT || handling == HANDLED_AS_TABLE;
    const bool is_svg = strcmp(type, SVG) == 0;
    if (file->has_nul && data_media_type(file))
        return data_media_type(file);
    /* libmagic has no name for a zip that starts as an office document does and then differs. */
    if (strcmp(type, UNKNOWN) == 0 && file_begins(file, "PK\3\4"))
        return "application/zip";
    if (file->has_nul)
        return media_is_text(type) || is_svg ? UNKNOWN : type;
    /* libmagic misses one that starts with a comment. */
    if (media_is_text(type) && extension_fits(file->extension, SVG) &&
        handling == HANDLED_AS_PAGE && file_starts_as_markup(file) &&
        memmem(file->head.data, file->head.len, "<svg", 4))
        return SVG;
    /* Source code or a log that only mentions a tag. No browser would render it. */
    if ((is_svg || strcmp(type, "text/html") == 0) && is_named_text && !file_starts_as_markup(file))
        return PLAIN;
    if (media_is_text(type) || is_svg || is_written_as_text(file, type, is_named_text) ||
        (starts_with(type, "image/x-") && handling == HANDLED_UNKNOWN))
        return type;
    return is_utf8(file) ? PLAIN : type;
}

void file_identify(struct inspected_file *file)
{
    struct magic_set *magic = file->examination->examiner->magic;
    const char *type = PLAIN;
    if (file->size > 0)
        type = lseek(file->fd, 0, SEEK_SET) == 0 ? magic_descriptor(magic, file->fd) : NULL;
    if (!type)
        file_note(file, HAZARD_UNREADABLE, "is more than libmagic can judge");
    char *own = file->media_type;
    (void)snprintf(own, sizeof file->media_type, "%s", type ? corrected(file, type) : UNKNOWN);
    if (file->size > CHUNK_BYTES && strcmp(own, PLAIN) == 0 && starts_as_json(file))
        (void)snprintf(own, sizeof file->media_type, "application/json");
}
