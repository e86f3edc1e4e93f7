/* What builds URLs and takes them apart. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/python/api.h"

enum action { JOIN, HOST, SCHEME, ASSEMBLE };

static const struct api rows[] = {
    {"urllib.parse requests.compat", "urljoin", JOIN, 0, 0, "0 base", "1 url"},
    {"urllib.parse", "urlunparse urlunsplit", ASSEMBLE, 0, 0, "0 components"},
    {"url", "hostname netloc", HOST, 0, API_ATTRIBUTE},
    {"url", "scheme", SCHEME, 0, API_ATTRIBUTE},
};

bool py_is_url(const struct value *value)
{
    struct bytes text = text_of(value).start;
    size_t len = 0;
    while (len < text.len && isalnum((uint8_t)text.data[len]))
        len++;
    return len > 0 && text.len - len >= 3 && memcmp(text.data + len, "://", 3) == 0;
}

/* Of a URL: where its host starts, and where that is known to end, else 0. */
static size_t host_end(const struct value *url, size_t *start)
{
    struct bytes text = url->text.start;
    size_t at = *start = (size_t)((const char *)memchr(text.data, ':', text.len) - text.data) + 3;
    while (at < text.len && !strchr("/?#", text.data[at]))
        at++;
    return at < text.len || url->text.is_whole ? at : 0;
}

static const struct value *join_url(struct analysis *a, const struct value *base,
                                    const struct value *url)
{
    size_t start;
    if (py_is_url(url) || !py_is_url(base))
        return py_is_url(url) ? url : &py_some_text;
    size_t end = host_end(base, &start);
    if (py_text_starts(url, "//"))
        return py_concat(a, py_substring(a, base, 0, start - 2), url);
    if (!end || !base->text.is_whole)
        return end ? py_text(a, (struct known_text){{base->text.start.data, end + 1}, false})
                   : base;
    bool is_rooted = py_text_starts(url, "/");
    base =
        py_substring(a, base, 0, is_rooted || py_name_at(base) <= end ? end : py_name_at(base) - 1);
    return py_concat(a, is_rooted ? base : py_concat(a, base, py_literal(a, "/")), url);
}

static const struct value *host_of(struct analysis *a, const struct value *url)
{
    size_t start;
    size_t end = py_is_url(url) ? host_end(url, &start) : 0;
    const struct value *host = end ? py_substring(a, url, start, end) : &py_some_text;
    return py_text_has(host, "@") || py_text_has(host, ":") ? &py_some_text : host;
}

static const struct value *scheme_of(struct analysis *a, const struct value *url)
{
    size_t start;
    if (!py_is_url(url))
        return &py_some_text;
    host_end(url, &start);
    return py_substring(a, url, 0, start - strlen("://"));
}

static const struct value *assemble(struct analysis *a, const struct value *parts)
{
    const struct value *url = py_concat(a, py_item(a, parts, &py_false), py_literal(a, "://"));
    url = py_concat(a, py_concat(a, url, py_item(a, parts, &py_true)), py_literal(a, "/"));
    return py_concat(a, url, &py_some_text);
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    switch (call->api->action) {
    case JOIN:
        return join_url(a, py_subject(call), or_unknown(py_argument(call, call->api->detail)));
    case HOST:
        return host_of(a, py_inner(call));
    case SCHEME:
        return scheme_of(a, py_inner(call));
    default:
        return assemble(a, py_subject(call));
    }
}

const struct api_table py_url_apis = {rows, LEN(rows), act};
