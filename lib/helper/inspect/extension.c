#include "helper/inspect/extension.h"

#include <stdio.h>
#include <string.h>

#include "core/base/media.h"
#include "core/base/path.h"

#define OOXML "application/vnd.openxmlformats-officedocument."
#define OPEN_DOCUMENT "application/vnd.oasis.opendocument."
#define ZIP "application/zip"

static const struct extension extensions[] = {
    {" txt text log md markdown rst tex json jsonl ndjson ipynb yaml yml toml ini cfg conf "
     "diff patch sql css c h cc cpp hpp go rs java ",
     HANDLED_AS_TEXT,
     {"text"}},
    {" py js mjs cjs jsx tsx rb php pl r sh bash lua awk ", HANDLED_AS_TEXT, {"text"}, true},
    {" csv tsv ", HANDLED_AS_TABLE, {"text"}},
    {" html htm shtml xhtml xht ", HANDLED_AS_PAGE, {"text"}},
    {" svg ", HANDLED_AS_PAGE, {"image/svg+xml", "text/xml"}},
    {" xml xsl xslt ", HANDLED_AS_XML, {"text", "image/svg+xml"}},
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
    {" parquet ", HANDLED_AS_DATA, {MEDIA_PARQUET, "application/octet-stream"}},
    {" feather arrow ", HANDLED_AS_DATA, {MEDIA_ARROW, "application/octet-stream"}},
    {" npy ", HANDLED_AS_DATA, {MEDIA_NPY}},
    {" sqlite sqlite3 ", HANDLED_AS_DATA, {MEDIA_SQLITE, "application/octet-stream"}},
    {" doc xls ppt ", HANDLED_AS_DATA, {"application/*"}},
    {" mp3 wav ogg flac mp4 mov webm ",
     HANDLED_AS_DATA,
     {"audio/*", "video/*", "application/octet-stream"}},
    {" exe scr pif msi bat cmd ps1 vbs vbe jse wsf wsh hta lnk url scf reg cpl jar iqy slk mht "
     "mhtml "
     "desktop command ",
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
