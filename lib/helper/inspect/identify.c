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

bool specimen_begins(const struct specimen *specimen, const char *mark)
{
    const struct bytes head = utf8_without_bom(specimen->head);
    return head.len >= strlen(mark) && memcmp(head.data, mark, strlen(mark)) == 0;
}

bool specimen_starts_as_markup(const struct specimen *specimen)
{
    const struct bytes head = utf8_without_bom(specimen->head);
    size_t at = specimen->is_utf16 ? 2 : 0;
    while (at < head.len && strchr(" \t\r\n\f", head.data[at])) /* and NUL */
        at++;
    return at < head.len ? head.data[at] == '<' : specimen->size > CHUNK_BYTES;
}

static bool is_utf8(const struct specimen *specimen)
{
    struct bytes head = specimen->head;
    while (specimen->size > CHUNK_BYTES && head.len > CHUNK_BYTES - 4 && !utf8_is_valid(head))
        head.len--;
    return utf8_is_valid(head);
}

/* libmagic knows JSON only whole, so a long document's head is cut at a comma and closed. */
static bool starts_as_json(const struct specimen *specimen)
{
    const struct bytes head = specimen->head;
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
    const char *type = magic_buffer(specimen->examination->examiner->magic, whole.data, whole.len);
    return type && strcmp(type, "application/json") == 0;
}

/* libmagic takes less than the mark for one of these, such as the "%!TEX" that starts a paper. */
static bool is_written_as_text(const struct specimen *specimen, const char *type,
                               bool is_named_text)
{
    static const struct pair marks[] = {{"application/pdf", "%PDF-"},
                                        {"application/postscript", "%!PS"},
                                        {"application/x-archive", "!<arch>"}};
    for (size_t i = 0; i < LEN(marks); i++)
        if (strcmp(type, marks[i].name) == 0)
            return !is_named_text || specimen_begins(specimen, marks[i].value);
    return false;
}

static const char *corrected(const struct specimen *specimen, const char *type)
{
    const enum handling handling = specimen->extension->handling;
    const bool is_named_text = handling == HANDLED_AS_TEXT || handling == HANDLED_AS_TABLE;
    const bool is_svg = strcmp(type, SVG) == 0;
    if (specimen->has_nul && data_media_type(specimen))
        return data_media_type(specimen);
    /* libmagic has no name for a zip that starts as an office document does and then differs. */
    if (strcmp(type, UNKNOWN) == 0 && specimen_begins(specimen, "PK\3\4"))
        return "application/zip";
    if (specimen->has_nul)
        return media_is_text(type) || is_svg ? UNKNOWN : type;
    /* libmagic misses one that starts with a comment. */
    if (media_is_text(type) && extension_fits(specimen->extension, SVG) &&
        handling == HANDLED_AS_PAGE && specimen_starts_as_markup(specimen) &&
        memmem(specimen->head.data, specimen->head.len, "<svg", 4))
        return SVG;
    /* Source code or a log that only mentions a tag. No browser would render it. */
    if ((is_svg || strcmp(type, "text/html") == 0) && is_named_text &&
        !specimen_starts_as_markup(specimen))
        return PLAIN;
    if (media_is_text(type) || is_svg || is_written_as_text(specimen, type, is_named_text) ||
        (starts_with(type, "image/x-") && handling == HANDLED_UNKNOWN))
        return type;
    return is_utf8(specimen) ? PLAIN : type;
}

void specimen_identify(struct specimen *specimen)
{
    struct magic_set *magic = specimen->examination->examiner->magic;
    const char *type = PLAIN;
    if (specimen->size > 0)
        type = lseek(specimen->fd, 0, SEEK_SET) == 0 ? magic_descriptor(magic, specimen->fd) : NULL;
    if (!type)
        specimen_note(specimen, HAZARD_UNREADABLE, "is more than libmagic can judge");
    char *own = specimen->media_type;
    (void)snprintf(own, sizeof specimen->media_type, "%s",
                   type ? corrected(specimen, type) : UNKNOWN);
    if (specimen->size > CHUNK_BYTES && strcmp(own, PLAIN) == 0 && starts_as_json(specimen))
        (void)snprintf(own, sizeof specimen->media_type, "application/json");
}
