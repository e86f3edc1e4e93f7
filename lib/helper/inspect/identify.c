/* The media type. libmagic sees only a file's head, and takes a table that starts with "MZ" for a
 * program, so its word on what is text is checked against the whole. */
#include <jansson.h>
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

bool file_begins(const struct inspected_file *file, const char *mark)
{
    return bytes_start_with(utf8_without_bom(file->head), bytes_of(mark));
}

bool file_starts_as_markup(const struct inspected_file *file)
{
    const struct bytes head = utf8_without_bom(file->head);
    size_t at = file->is_utf16 ? 2 : 0;
    while (at < head.len && strchr(" \t\r\n\f", head.data[at])) /* and NUL */
        at++;
    return at < head.len ? head.data[at] == '<' : file->size > CHUNK_BYTES;
}

/* The head of a longer file may end inside a character. */
static bool is_utf8(const struct inspected_file *file)
{
    const size_t rest = file->head.len - utf8_valid_prefix(file->head);
    return rest <= (file->size > CHUNK_BYTES ? 4 : 0);
}

/* libmagic knows JSON only whole. A head that is cut at a comma ends in no half of a token. */
static bool starts_as_json(struct bytes head)
{
    const char *comma = memrchr(head.data, ',', head.len);
    if (!comma || !strchr("[{", head.data[strspn(head.data, " \t\r\n")]))
        return false;
    json_error_t error;
    json_auto_t *doc = json_loadb(head.data, (size_t)(comma - head.data),
                                  JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    return !doc && json_error_code(&error) == json_error_premature_end_of_input;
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
    if (file->size > CHUNK_BYTES && strcmp(own, PLAIN) == 0 && starts_as_json(file->head))
        (void)snprintf(own, sizeof file->media_type, "application/json");
}
