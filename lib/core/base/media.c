#include "core/base/media.h"

#include <string.h>

#include "core/base/text.h"

static bool is_application(const char *media_type, struct names subtypes)
{
    static const char prefix[] = "application/";
    return starts_with(media_type, prefix) &&
           name_index(subtypes.items, subtypes.count, media_type + strlen(prefix)) >= 0;
}

bool media_is_text(const char *media_type)
{
    static const char *const subtypes[] = {"json", "x-ndjson", "xml", "xhtml+xml", "javascript"};
    return starts_with(media_type, "text/") || is_application(media_type, NAMES(subtypes));
}

bool media_is_compressed(const char *media_type)
{
    static const char *const subtypes[] = {"gzip",   "x-gzip", "x-bzip2", "x-xz",      "x-lzma",
                                           "x-lzip", "zstd",   "x-lz4",   "x-compress"};
    return is_application(media_type, NAMES(subtypes));
}

bool media_is_archive(const char *media_type)
{
    static const char *const subtypes[] = {
        "zip",     "x-tar",           "x-gtar",          "x-cpio",
        "x-rar",   "x-archive",       "x-7z-compressed", "vnd.ms-cab-compressed",
        "vnd.rar", "x-iso9660-image",
    };
    return media_is_compressed(media_type) || is_application(media_type, NAMES(subtypes));
}

static bool is_data(const char *media_type)
{
    static const char *const types[] = {MEDIA_PARQUET, MEDIA_ARROW, MEDIA_NPY, MEDIA_SQLITE,
                                        MEDIA_SQLITE_WAL};
    return name_index(types, LEN(types), media_type) >= 0;
}

static bool matches(const char *media_type, const char *type)
{
    if (strcasecmp(media_type, type) == 0)
        return true;
    if (strcmp(type, "text") == 0)
        return media_is_text(media_type);
    if (strcmp(type, "archive") == 0)
        return media_is_archive(media_type);
    if (strcmp(type, "office") == 0)
        return starts_with(media_type, "application/vnd.openxmlformats-officedocument.") ||
               starts_with(media_type, "application/vnd.oasis.opendocument.");
    if (strcmp(type, "data") == 0)
        return is_data(media_type);
    if (strcmp(type, "application/octet-stream") == 0) /* as libmagic calls these */
        return is_data(media_type) && strcmp(media_type, MEDIA_SQLITE) != 0;
    if (strcmp(type, "image") == 0)
        return starts_with(media_type, "image/");
    if (strcmp(type, "pdf") == 0)
        return strcmp(media_type, "application/pdf") == 0;
    return strcmp(type, "*/*") == 0 ||
           (ends_with(type, "/*") && strncasecmp(media_type, type, strlen(type) - 1) == 0);
}

bool media_is_among(const char *media_type, const struct strings *types)
{
    for (size_t i = 0; i < types->count; i++)
        if (matches(media_type, types->items[i]))
            return true;
    return false;
}

bool is_media_type(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash && slash > text && slash[1] && !strchr(slash + 1, '/') && is_word(text, "/.+-_") &&
           strlen(text) <= MEDIA_TYPE_MAX;
}

bool media_check_types(const struct strings *types, struct error *err)
{
    static const char *const words[] = {"text",    "image",   "pdf",    "archive", "office",
                                        "data",    "*/*",     "text/*", "image/*", "application/*",
                                        "audio/*", "video/*", "font/*", "model/*", "message/*"};
    for (size_t i = 0; i < types->count; i++)
        if (name_index(words, LEN(words), types->items[i]) < 0 && !is_media_type(types->items[i]))
            return fail(err, REASON_BAD_INPUT,
                        "\"%.40s\" is not text, image, pdf, archive, office, data, or a media type "
                        "such as text/csv or audio/*",
                        types->items[i]);
    return true;
}
