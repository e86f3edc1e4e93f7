#include "contract/lint/script/partial.h"

#include <ctype.h>
#include <string.h>

#include "contract/lint/target.h"
#include "core/base/text.h"

bool partial_is_whole(const char *text)
{
    return !strchr(text, *HOLE);
}

struct known_text partial_known(const char *text)
{
    const char *end = strchrnul(text, *HOLE);
    return (struct known_text){{text, (size_t)(end - text)}, *end == '\0'};
}

void partial_add_code_point(struct buf *out, uint32_t code_point)
{
    text_add_utf8(out, code_point == 0 || code_point > 0x10ffff ? (uint8_t)*HOLE : code_point);
}

static const char *concat(struct script *script, struct bytes first, const char *second)
{
    size_t first_len = MIN(first.len, PARTIAL_MAX);
    size_t second_len = strnlen(second, PARTIAL_MAX - first_len);
    if (!script_spend(script, first_len + second_len + sizeof(void *)))
        return HOLE;
    char *text = arena_alloc(&script->arena, first_len + second_len + sizeof HOLE);
    char *end = mempcpy(mempcpy(text, first.data, first_len), second, second_len);
    if (first_len < first.len || second[second_len])
        *end = *HOLE;
    return text;
}

const char *partial_add(struct script *script, const char *first, const char *second)
{
    return concat(script, (struct bytes){first, strnlen(first, PARTIAL_MAX + 1)}, second);
}

const char *partial_bounded(struct script *script, const char *text)
{
    return strnlen(text, PARTIAL_MAX + 1) > PARTIAL_MAX ? partial_add(script, text, "") : text;
}

const char *partial_merge(struct script *script, const char *one, const char *other)
{
    if (one == other)
        return one;
    size_t len = 0;
    while (len < PARTIAL_MAX && one[len] && one[len] == other[len])
        len++;
    if (len == 0 && (*one || *other))
        return HOLE;
    return concat(script, (struct bytes){one, len}, one[len] || other[len] ? HOLE : "");
}

static const char *without_dots(struct script *script, const char *path)
{
    if (*path != '/' || !strstr(path, "/.") || !partial_is_whole(path))
        return path;
    AUTO_BUF struct buf resolved = {0};
    path_add_resolved(&resolved, partial_known(path));
    return resolved.len > 0 ? concat(script, buf_bytes(&resolved), "") : "/";
}

const char *partial_resolve(struct script *script, const char *dir, const char *path)
{
    if (*path == '/' || *path == *HOLE)
        return without_dots(script, partial_bounded(script, path));
    const char *start = ends_with(dir, "/") ? dir : partial_add(script, dir, "/");
    return without_dots(script, partial_add(script, start, path));
}

const char *partial_in_workspace(struct script *script, const char *path)
{
    return partial_add(script, JAIL_WORKSPACE, partial_resolve(script, "/", path));
}

/* The last component of `path`, without the slashes that follow it. */
static struct bytes last_component(const char *path)
{
    const char *end = path + strlen(path);
    while (end > path && end[-1] == '/')
        end--;
    const char *start = end;
    while (start > path && start[-1] != '/')
        start--;
    return (struct bytes){start, (size_t)(end - start)};
}

const char *partial_dirname(struct script *script, const char *path)
{
    struct bytes name = last_component(path);
    size_t len = (size_t)(name.data - path);
    if (memchr(name.data, *HOLE, name.len)) /* it may hold slashes, or none */
        return concat(script, (struct bytes){path, len}, HOLE);
    if (len <= 1)
        return *path == '/' ? "/" : ".";
    return concat(script, (struct bytes){path, len - 1}, "");
}

const char *partial_basename(struct script *script, const char *path)
{
    struct bytes name = last_component(path);
    return memchr(name.data, *HOLE, name.len) ? HOLE : concat(script, name, "");
}

void partial_write(struct script *script, struct call_site site, const char *dir, const char *path)
{
    if (strcmp(dir, JAIL_WORKSPACE) != 0)
        path = partial_resolve(script, dir, path);
    checker_write(script->checker, site, partial_known(path));
}

void partial_request(struct script *script, struct call_site site, const char *url,
                     const char *method)
{
    char capitals[sizeof "UNSUBSCRIBE"] = "";
    size_t len = 0;
    for (; len < sizeof capitals - 1 && isalpha((unsigned char)method[len]); len++)
        capitals[len] = (char)toupper((unsigned char)method[len]);
    bool is_known = len > 0 && !method[len];
    checker_request(script->checker, site, partial_known(url), is_known ? capitals : NULL);
}
