/* Which hosts a program may call: its own loopback, and over HTTP what the grants name. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "contract/lint/symbol.h"
#include "contract/lint/target.h"
#include "core/base/ip.h"
#include "core/base/text.h"

enum { PORT_UNKNOWN = 0, PORT_INVALID = -1, PORT_HTTP = 80, PORT_HTTPS = 443 };

struct endpoint {
    const char *host; /* in lower case, without brackets or a final dot; an address in one form */
    bool is_complete; /* if not, `host` may go on, or turn out to be a user's name */
    bool has_colon;   /* a port follows the host, even if it is not known */
    int port;
};

struct url {
    bool is_http;
    struct endpoint endpoint;
    const char *path; /* with dot segments resolved, and without the query */
    bool is_path_whole;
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
    endpoint.host = text;
    if (!is_complete && !colon)
        return endpoint;
    if (ends_with(text, "."))
        text[strlen(text) - 1] = '\0';
    struct in6_addr address;
    if (ip_parse(text, &address))
        endpoint.host = pool_strdup(pool, ip_format_bare(&address).text);
    return endpoint;
}

/* A host, host:port, or an IPv6 address with or without its brackets. */
static struct endpoint endpoint_parse(struct pool *pool, struct known_text text)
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

static bool host_is_loopback(const char *host)
{
    struct in6_addr address;
    if (ip_parse(host, &address))
        return ip_reaches_loopback(&address);
    return strcmp(host, "localhost") == 0 || strcmp(host, JAIL_HOSTNAME) == 0 ||
           (is_word(host, "-.") && ends_with(host, ".localhost"));
}

/* Longer paths are not matched, so that the cost of a pattern stays bounded. */
enum { URL_PATH_MAX = 4096 };

static bool port_matches(int granted, int port)
{
    if (port == PORT_UNKNOWN)
        return true;
    return granted == PORT_UNKNOWN ? port == PORT_HTTP || port == PORT_HTTPS : port == granted;
}

/* Of a host that may go on, whether it could still come to match. */
static bool host_matches(const char *granted, const struct endpoint *endpoint)
{
    const char *host = endpoint->host;
    bool may_go_on = !endpoint->is_complete && !endpoint->has_colon;
    if (starts_with(granted, "*."))
        return may_go_on || (is_word(host, "-._") && *host != '.' && ends_with(host, granted + 1));
    return may_go_on ? starts_with(granted, host) : strcmp(granted, host) == 0;
}

static bool grants_host(const struct lint_grant *grant, const struct endpoint *endpoint)
{
    AUTO_POOL struct pool pool = {0};
    for (size_t i = 0; i < grant->hosts.count; i++) {
        const struct known_text text = {bytes_of(grant->hosts.items[i]), true};
        const struct endpoint granted = endpoint_parse(&pool, text);
        if (host_matches(granted.host, endpoint) && port_matches(granted.port, endpoint->port))
            return true;
    }
    return false;
}

static enum target_status judge_pattern(const char *pattern, const struct url *url)
{
    size_t len = strlen(url->path);
    size_t literal_len = strcspn(pattern, "*?[\\");
    if (strncmp(pattern, url->path, MIN(literal_len, len)) != 0)
        return TARGET_PATH_NOT_GRANTED;
    if (len >= literal_len && strcmp(pattern + literal_len, "*") == 0)
        return TARGET_ALLOWED;
    if (!url->is_path_whole || len > URL_PATH_MAX)
        return pattern[literal_len] || len <= literal_len ? TARGET_UNKNOWN
                                                          : TARGET_PATH_NOT_GRANTED;
    return fnmatch(pattern, url->path, 0) == 0 ? TARGET_ALLOWED : TARGET_PATH_NOT_GRANTED;
}

static enum target_status judge_grant(const struct lint_grant *grant, const struct url *url,
                                      const char *method)
{
    if (!grants_host(grant, &url->endpoint))
        return TARGET_HOST_NOT_GRANTED;
    if (!url->endpoint.is_complete)
        return TARGET_UNKNOWN;
    if (method && !strings_have(&grant->methods, method))
        return TARGET_METHOD_NOT_GRANTED;
    enum target_status best = url->path ? TARGET_PATH_NOT_GRANTED : TARGET_ALLOWED;
    for (size_t i = 0; url->path && i < grant->paths.count; i++) {
        enum target_status status = judge_pattern(grant->paths.items[i], url);
        best = MIN(best, status);
    }
    return best;
}

/* "https://example.com" + path names its host in all but theory. "https://api." + domain,
 * "http://10.0." + rest and "https://user:" + password do not. */
static bool names_a_host(const struct endpoint *endpoint)
{
    const char *host = endpoint->host;
    if (endpoint->is_complete)
        return *host != '\0';
    if (!is_word(host, "-._") || !strchr(host, '.') || ends_with(host, ".") || ends_with(host, "-"))
        return false;
    return endpoint->has_colon || !host_is_loopback(host);
}

/* One grant must allow the host, the method and the path together. */
static enum target_status judge_url(const struct lint_terms *terms, const struct url *url,
                                    const char *method, struct buf *name)
{
    const struct endpoint *endpoint = &url->endpoint;
    if ((endpoint->is_complete || endpoint->has_colon) && host_is_loopback(endpoint->host))
        return TARGET_ALLOWED;
    if (!names_a_host(endpoint))
        return TARGET_UNKNOWN;

    enum target_status closest = url->is_http ? TARGET_HOST_NOT_GRANTED : TARGET_NOT_HTTP;
    bool is_possible = false;
    for (size_t i = 0; url->is_http && i < terms->grants.count; i++) {
        enum target_status status = judge_grant(&terms->grants.items[i], url, method);
        if (status == TARGET_ALLOWED)
            return TARGET_ALLOWED;
        is_possible |= status == TARGET_UNKNOWN;
        closest = MAX(closest, status);
    }
    if (is_possible)
        return TARGET_UNKNOWN;

    if (closest == TARGET_METHOD_NOT_GRANTED && method)
        buf_printf(name, "%s to ", method);
    bool has_port = endpoint->port > 0 && !port_matches(PORT_UNKNOWN, endpoint->port);
    buf_printf(name, has_port && strchr(endpoint->host, ':') ? "[%s]" : "%s", endpoint->host);
    if (has_port)
        buf_printf(name, ":%d", endpoint->port);
    return closest;
}

/* Judges as much of a URL as its known start settles. */
enum target_status judge_request(const struct lint_terms *terms, struct known_text text,
                                 const char *method, struct buf *name)
{
    AUTO_POOL struct pool pool = {0};
    char *at = without_blanks(&pool, text);
    struct bytes scheme = {at, 0};
    for (; isalnum((unsigned char)*at) || (*at && strchr("+-.", *at)); at++, scheme.len++)
        *at = (char)tolower((unsigned char)*at);
    if (scheme.len == 0 || *at++ != ':')
        return TARGET_UNKNOWN;
    if (is_listed("file data blob about", scheme))
        return TARGET_ALLOWED;
    struct url url = {.is_http = is_listed("http https ws wss", scheme)};
    if (!url.is_http && !starts_with(at, "//"))
        return TARGET_UNKNOWN;

    /* Browsers and curl take any number of slashes. */
    at += url.is_http ? strspn(at, "/") : 2;
    const size_t len = strcspn(at, "/?#");
    if (memchr(at, '\\', len))
        return TARGET_AMBIGUOUS;
    const bool is_complete = text.is_whole || at[len];
    parse_path(&pool, at + len, text.is_whole, &url);
    at[len] = '\0';
    char *userinfo_end = strrchr(at, '@');
    url.endpoint = split_endpoint(&pool, userinfo_end ? userinfo_end + 1 : at, is_complete);
    if (url.is_http && is_complete && url.endpoint.port == PORT_UNKNOWN)
        url.endpoint.port = is_listed("https wss", scheme) ? PORT_HTTPS : PORT_HTTP;
    return judge_url(terms, &url, method, name);
}

enum target_status judge_http_host(const struct lint_terms *terms, struct known_text host, int port,
                                   struct buf *name)
{
    AUTO_POOL struct pool pool = {0};
    struct url url = {.is_http = true, .endpoint = endpoint_parse(&pool, host)};
    if (port != PORT_UNKNOWN)
        url.endpoint.port = port;
    return judge_url(terms, &url, NULL, name);
}

enum target_status judge_connect(struct known_text host, struct buf *name)
{
    AUTO_POOL struct pool pool = {0};
    const struct url url = {.endpoint = endpoint_parse(&pool, host)};
    /* An empty host is this one, and a path is a Unix socket. */
    if ((host.is_whole && !*url.endpoint.host) || *url.endpoint.host == '/')
        return TARGET_ALLOWED;
    return judge_url(&(struct lint_terms){0}, &url, NULL, name);
}
