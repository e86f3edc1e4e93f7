#include "contract/lint/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "contract/lint/target.h"
#include "core/base/ip.h"
#include "core/base/text.h"

static const struct scheme {
    const char *name;
    enum url_kind kind;
    int port;
} schemes[] = {
    {"http", URL_HTTP, PORT_HTTP}, {"https", URL_HTTP, PORT_HTTPS},
    {"ws", URL_HTTP, PORT_HTTP},   {"wss", URL_HTTP, PORT_HTTPS},
    {"file", URL_LOCAL},           {"data", URL_LOCAL},
    {"blob", URL_LOCAL},           {"about", URL_LOCAL},
};

/* Clients drop blanks around a URL, and tabs and line breaks anywhere in it. */
static char *without_blanks(struct pool *pool, struct known_text text)
{
    char *clean = pool_alloc(pool, text.start.len + 1, 1);
    size_t len = 0;
    for (size_t i = 0; i < text.start.len; i++) {
        char c = text.start.data[i];
        if (c != '\t' && c != '\n' && c != '\r' && (len > 0 || (unsigned char)c > ' '))
            clean[len++] = (char)(c ? c : '\x7f'); /* a NUL must not cut a host short */
    }
    while (text.is_whole && len > 0 && clean[len - 1] == ' ')
        clean[--len] = '\0';
    return clean;
}

static int parse_port(const char *digits)
{
    long port = digits[strspn(digits, "0123456789")] ? 0 : strtol(digits, NULL, 10);
    return port > 0 && port <= UINT16_MAX ? (int)port : PORT_INVALID;
}

static const char *canonical_host(struct pool *pool, const char *host)
{
    struct in6_addr address;
    return ip_parse(host, &address) ? pool_strdup(pool, ip_format_bare(&address).text) : host;
}

/* Cuts `text` into pieces. */
static struct endpoint split_endpoint(struct pool *pool, char *text, bool is_complete)
{
    char *bracket = *text == '[' ? strchr(text, ']') : NULL;
    char *colon = strchr(bracket ? bracket : text, ':');
    if (colon && !bracket && (*text == '[' || strchr(colon + 1, ':')))
        colon = NULL;
    struct endpoint endpoint = {.is_complete = is_complete, .has_colon = colon != NULL};
    if (colon) {
        *colon = '\0';
        if (is_complete && colon[1])
            endpoint.port = parse_port(colon + 1);
    }
    if (bracket && !bracket[1]) {
        *bracket = '\0';
        text++;
    }
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if ((is_complete || colon) && ends_with(text, "."))
        text[strlen(text) - 1] = '\0';
    endpoint.host = is_complete || colon ? canonical_host(pool, text) : text;
    return endpoint;
}

struct endpoint endpoint_parse(struct pool *pool, struct known_text text)
{
    return split_endpoint(pool, without_blanks(pool, text), text.is_whole);
}

/* `rest` is what follows the host and the port. */
static void parse_path(struct pool *pool, const char *rest, bool is_whole, struct url *url)
{
    AUTO_BUF struct buf decoded = {0};
    AUTO_BUF struct buf path = {0};
    size_t len = strcspn(rest, "?#");
    for (size_t i = 0; i < len; i++) {
        bool is_dot = strncasecmp(rest + i, "%2e", 3) == 0;
        buf_add(&decoded, is_dot ? "." : rest + i, 1);
        i += is_dot ? 2 : 0;
    }
    url->is_path_whole = is_whole || rest[len];
    path_add_resolved(&path, (struct known_text){buf_bytes(&decoded), url->is_path_whole});
    if (url->is_path_whole && (path.len == 0 || ends_with(buf_text(&decoded), "/")))
        buf_add_char(&path, '/');
    url->path = buf_keep(&path, pool).data;
}

static struct scheme find_scheme(const char *name, size_t len)
{
    for (size_t i = 0; i < LEN(schemes); i++)
        if (strlen(schemes[i].name) == len && strncasecmp(schemes[i].name, name, len) == 0)
            return schemes[i];
    return (struct scheme){.kind = starts_with(name + len, "://") ? URL_OTHER : URL_UNKNOWN};
}

struct url url_parse(struct pool *pool, struct known_text text)
{
    char *at = without_blanks(pool, text);
    size_t len = 0;
    while (isalnum((unsigned char)at[len]) || (at[len] && strchr("+-.", at[len])))
        len++;
    if (len == 0 || at[len] != ':')
        return (struct url){URL_UNKNOWN};
    const struct scheme scheme = find_scheme(at, len);
    struct url url = {scheme.kind};
    if (url.kind != URL_HTTP && url.kind != URL_OTHER)
        return url;

    /* Browsers and curl take any number of slashes. */
    at += len + 1;
    at += url.kind == URL_HTTP ? strspn(at, "/") : 2;
    len = strcspn(at, "/?#");
    if (memchr(at, '\\', len))
        return (struct url){URL_AMBIGUOUS};
    bool is_complete = text.is_whole || at[len];
    parse_path(pool, at + len, text.is_whole, &url);
    at[len] = '\0';
    char *userinfo_end = strrchr(at, '@');
    url.endpoint = split_endpoint(pool, userinfo_end ? userinfo_end + 1 : at, is_complete);
    if (is_complete && url.endpoint.port == PORT_UNKNOWN)
        url.endpoint.port = scheme.port;
    return url;
}

bool host_is_loopback(const char *host)
{
    struct in6_addr address;
    if (ip_parse(host, &address))
        return ip_reaches_loopback(&address);
    return strcmp(host, "localhost") == 0 || strcmp(host, JAIL_HOSTNAME) == 0 ||
           (is_word(host, "-.") && ends_with(host, ".localhost"));
}
