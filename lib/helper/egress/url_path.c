#include "helper/egress/url_path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

enum { DECODE_ROUNDS_MAX = 4 };

/* The byte that an escape at `at` stands for, or -1. */
static int escape_at(struct bytes text, size_t at)
{
    if (text.len - at < 3 || text.data[at] != '%' || !isxdigit((uint8_t)text.data[at + 1]) ||
        !isxdigit((uint8_t)text.data[at + 2]))
        return -1;
    return (int)strtol((char[]){text.data[at + 1], text.data[at + 2], '\0'}, NULL, 16);
}

void percent_decode(struct bytes text, struct buf *out)
{
    for (size_t at = 0; at < text.len; at++) {
        const int escaped = escape_at(text, at);
        buf_add_char(out, (char)(escaped < 0 ? text.data[at] : escaped));
        at += escaped < 0 ? 0 : 2;
    }
}

static bool respell(struct bytes path, struct buf *out)
{
    for (size_t at = 0; at < path.len; at++) {
        const bool is_escape = path.data[at] == '%';
        const int c = is_escape ? escape_at(path, at) : (uint8_t)path.data[at];
        if (c <= 0 || path.data[at] == '\\')
            return false;
        if (isalnum(c) || strchr(is_escape ? "-._~" : "-._~/!$&'()*+,;=:@[]", c))
            buf_add_char(out, (char)c);
        else
            buf_printf(out, "%%%02X", (unsigned)c);
        at += is_escape ? 2 : 0;
    }
    return true;
}

static void resolve_dots(const char *path, struct buf *out)
{
    while (*path) {
        const size_t len = 1 + strcspn(path + 1, "/");
        const bool is_dots = len > 1 && len <= 3 && strspn(path + 1, ".") == len - 1;
        if (!is_dots)
            buf_add(out, path, len);
        else if (len == 3 && out->len > 0)
            buf_resize(out, (size_t)(strrchr(out->data, '/') - out->data));
        path += len;
        if (is_dots && !*path)
            buf_add_char(out, '/');
    }
}

/* Such a parameter ends in one place if it is cut off before decoding, and in another if after. */
static bool has_slash_in_parameter(const char *path)
{
    bool is_inside = false;
    for (; *path; path++) {
        is_inside = *path == ';' || (is_inside && *path != '/');
        if (is_inside && (strncasecmp(path, "%2F", 3) == 0 || strncasecmp(path, "%5C", 3) == 0))
            return true;
    }
    return false;
}

static bool decode_fully(const char *path, struct buf *out)
{
    buf_add_text(out, path);
    for (int round = 0; round < DECODE_ROUNDS_MAX && !has_slash_in_parameter(buf_text(out));
         round++) {
        struct buf decoded = {0};
        percent_decode(buf_bytes(out), &decoded);
        const bool is_settled = decoded.len == out->len;
        buf_free(out);
        *out = decoded;
        if (is_settled)
            return strlen(buf_text(out)) == out->len;
    }
    return false;
}

const char *url_path_loosen(struct pool *pool, const char *path)
{
    AUTO_BUF struct buf decoded = {0};
    AUTO_BUF struct buf loose = {0};
    if (!decode_fully(path, &decoded))
        return NULL;
    for (const char *at = buf_text(&decoded); *at; at++) {
        if (*at == ';')
            at += strcspn(at, "/\\") - 1;
        else if (*at != '/' && *at != '\\')
            buf_add_char(&loose, *at);
        else if (loose.len == 0 || loose.data[loose.len - 1] != '/')
            buf_add_char(&loose, '/');
    }
    return pool_strdup(pool, buf_text(&loose));
}

const char *url_path_normalize(struct pool *pool, struct bytes path)
{
    AUTO_BUF struct buf spelled = {0};
    AUTO_BUF struct buf resolved = {0};
    if (path.len == 0)
        return "/";
    if (*path.data != '/' || !respell(path, &spelled) || spelled.len > URL_PATH_LEN_MAX)
        return NULL;
    resolve_dots(buf_text(&spelled), &resolved);
    const char *loose = url_path_loosen(pool, buf_text(&resolved));
    if (!loose || strstr(loose, "/./") || strstr(loose, "/../") || ends_with(loose, "/.") ||
        ends_with(loose, "/.."))
        return NULL;
    return buf_keep(&resolved, pool).data;
}
