/* Which hosts a program may call: its own loopback, and over HTTP what the grants name. */
#include <fnmatch.h>
#include <string.h>

#include "contract/lint/target.h"
#include "contract/lint/url.h"
#include "core/base/text.h"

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

    enum target_status closest = url->kind == URL_HTTP ? TARGET_HOST_NOT_GRANTED : TARGET_NOT_HTTP;
    bool is_possible = false;
    for (size_t i = 0; url->kind == URL_HTTP && i < terms->grants.count; i++) {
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

enum target_status judge_request(const struct lint_terms *terms, struct known_text text,
                                 const char *method, struct buf *name)
{
    AUTO_POOL struct pool pool = {0};
    const struct url url = url_parse(&pool, text);
    switch (url.kind) {
    case URL_UNKNOWN:
        return TARGET_UNKNOWN;
    case URL_LOCAL:
        return TARGET_ALLOWED;
    case URL_AMBIGUOUS:
        return TARGET_AMBIGUOUS;
    default:
        return judge_url(terms, &url, method, name);
    }
}

enum target_status judge_http_host(const struct lint_terms *terms, struct known_text host, int port,
                                   struct buf *name)
{
    AUTO_POOL struct pool pool = {0};
    struct url url = {URL_HTTP, endpoint_parse(&pool, host)};
    if (port != PORT_UNKNOWN)
        url.endpoint.port = port;
    return judge_url(terms, &url, NULL, name);
}

enum target_status judge_connect(struct known_text host, struct buf *name)
{
    AUTO_POOL struct pool pool = {0};
    const struct url url = {URL_OTHER, endpoint_parse(&pool, host)};
    /* An empty host is this one, and a path is a Unix socket. */
    if ((host.is_whole && !*url.endpoint.host) || *url.endpoint.host == '/')
        return TARGET_ALLOWED;
    return judge_url(&(struct lint_terms){0}, &url, NULL, name);
}
