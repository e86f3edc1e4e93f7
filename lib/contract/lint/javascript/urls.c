/* URLs, which are kept as their text. */
#include <string.h>

#include "contract/lint/javascript/apis.h"
#include "core/base/text.h"

bool js_has_scheme(const char *url)
{
    return url[strcspn(url, ":/?#" HOLE)] == ':';
}

/* What stands between :// and the path, or nothing. */
static struct bytes authority_of(const char *url)
{
    const char *start = js_has_scheme(url) ? strstr(url, "://") : NULL;
    if (!start)
        return (struct bytes){0};
    start += strlen("://");
    return (struct bytes){start, strcspn(start, "/?#")};
}

const char *js_resolve_url(struct script *script, const char *base, const char *url)
{
    struct bytes authority = authority_of(base);
    if (js_has_scheme(url) || *url == *HOLE)
        return url;
    if (!authority.data || starts_with(url, "//"))
        return HOLE;
    const char *path = authority.data + authority.len;
    const char *slash = memrchr(path, '/', strcspn(path, "?#"));
    const char *end = *url == '/' || !slash ? path : slash;
    const char *kept = arena_strndup(&script->arena, base, (size_t)(end - base));
    return partial_add(script, *url == '/' ? kept : partial_add(script, kept, "/"), url);
}

struct js_value js_url_part(struct js_walk *walk, const char *url, const char *name)
{
    struct bytes host = authority_of(url);
    if (strcmp(name, "href") == 0)
        return js_text(url);
    if (!host.data || strcspn(host.data, "@[" HOLE) < host.len)
        return JS_UNKNOWN;
    const char *path = host.data + host.len;
    size_t name_len = strcspn(host.data, ":/?#");
    if (strcmp(name, "port") == 0 && name_len == host.len)
        return JS_UNDEFINED;
    struct bytes part = host;
    if (strcmp(name, "hostname") == 0)
        part.len = name_len;
    else if (strcmp(name, "port") == 0)
        part = (struct bytes){host.data + name_len + 1, host.len - name_len - 1};
    else if (strcmp(name, "origin") == 0)
        part = (struct bytes){url, (size_t)(path - url)};
    else if (strcmp(name, "pathname") == 0 && *path == '/')
        part = (struct bytes){path, strcspn(path, "?#")};
    else if (strcmp(name, "host") != 0)
        return JS_UNKNOWN;
    return js_text(arena_strndup(&walk->script.arena, part.data, part.len));
}
