/* What a file is, by its name and by its content. libmagic sees only a file's head, and takes a
 * table that starts with "MZ" for a program, so its word on what is text is checked against the
 * whole. */
#include <jansson.h>
#include <magic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/media.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "helper/inspect/data.h"

#define OOXML "application/vnd.openxmlformats-officedocument."
#define OPEN_DOCUMENT "application/vnd.oasis.opendocument."
#define ZIP "application/zip"
#define PLAIN "text/plain"
#define SVG "image/svg+xml"
#define UNKNOWN "application/octet-stream"

static const struct extension extensions[] = {
    {" txt text log md markdown rst tex json jsonl ndjson ipynb yaml yml toml ini cfg conf "
     "diff patch sql css c h cc cpp hpp go rs java ",
     HANDLED_AS_TEXT,
     {"text"}},
    {" py js mjs cjs jsx tsx rb php pl r sh bash lua awk ", HANDLED_AS_TEXT, {"text"}, true},
    {" csv tsv ", HANDLED_AS_TABLE, {"text"}},
    {" html htm shtml xhtml xht ", HANDLED_AS_PAGE, {"text"}},
    {" svg ", HANDLED_AS_PAGE, {SVG, "text/xml"}},
    {" xml xsl xslt ", HANDLED_AS_XML, {"text", SVG}},
    {" png ", HANDLED_AS_DATA, {"image/png", "image/apng"}},
    {" jpg jpeg ", HANDLED_AS_DATA, {"image/jpeg"}},
    {" gif ", HANDLED_AS_DATA, {"image/gif"}},
    {" webp ", HANDLED_AS_DATA, {"image/webp"}},
    {" tif tiff ", HANDLED_AS_DATA, {"image/tiff"}},
    {" bmp ico avif heic ", HANDLED_AS_DATA, {"image"}},
    {" pdf ", HANDLED_AS_DATA, {"pdf"}},
    {" zip npz ", HANDLED_AS_DATA, {ZIP}},
    {" tar gz tgz bz2 xz zst lz4 7z rar ", HANDLED_AS_DATA, {"archive"}},
    {" docx ", HANDLED_AS_DATA, {OOXML "wordprocessingml.document", ZIP}},
    {" xlsx ", HANDLED_AS_DATA, {OOXML "spreadsheetml.sheet", ZIP}},
    {" pptx ", HANDLED_AS_DATA, {OOXML "presentationml.presentation", ZIP}},
    {" odt ", HANDLED_AS_DATA, {OPEN_DOCUMENT "text", ZIP}},
    {" ods ", HANDLED_AS_DATA, {OPEN_DOCUMENT "spreadsheet", ZIP}},
    {" odp ", HANDLED_AS_DATA, {OPEN_DOCUMENT "presentation", ZIP}},
    {" parquet ", HANDLED_AS_DATA, {MEDIA_PARQUET, UNKNOWN}},
    {" feather arrow ", HANDLED_AS_DATA, {MEDIA_ARROW, UNKNOWN}},
    {" npy ", HANDLED_AS_DATA, {MEDIA_NPY}},
    {" sqlite sqlite3 ", HANDLED_AS_DATA, {MEDIA_SQLITE, UNKNOWN}},
    {" doc xls ppt ", HANDLED_AS_DATA, {"application/*"}},
    {" mp3 wav ogg flac mp4 mov webm ", HANDLED_AS_DATA, {"audio/*", "video/*", UNKNOWN}},
    {" exe scr pif msi bat cmd ps1 vbs vbe jse wsf wsh hta lnk url scf reg cpl jar iqy slk mht "
     "mhtml desktop command ",
     HANDLED_BY_RUNNING},
};

const struct extension *extension_of(const char *name)
{
    static const struct extension unknown = {0};
    const char *base = path_basename(name);
    size_t len = strlen(base);
    while (len > 0 && strchr(". ", base[len - 1])) /* as Windows drops them */
        len--;
    const char *dot = memrchr(base, '.', len);
    char word[16];
    if (!dot || memchr(dot, ' ', (size_t)(base + len - dot)) ||
        snprintf(word, sizeof word, " %.*s ", (int)(base + len - dot - 1), dot + 1) >=
            (int)sizeof word)
        return &unknown;
    for (size_t i = 0; i < LEN(extensions); i++)
        if (strcasestr(extensions[i].spellings, word))
            return &extensions[i];
    return &unknown;
}

bool extension_fits(const struct extension *extension, const char *media_type)
{
    struct strings types = {(const char **)extension->types};
    while (types.count < LEN(extension->types) && types.items[types.count])
        types.count++;
    return types.count == 0 || media_is_among(media_type, &types);
}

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
        return ZIP;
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
