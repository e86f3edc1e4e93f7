#include "helper/egress/upstream.h"

#include <string.h>
#include <unistd.h>

enum { CONNECT_TIMEOUT_MS = 30000, RECEIVE_LEN = 64 * 1024 };

#define SET(upstream, option, value) \
    (libcurl.easy_setopt((upstream)->easy, CURLOPT_##option, value) == CURLE_OK)

void upstream_close(struct upstream *upstream)
{
    if (upstream->easy)
        libcurl.easy_cleanup(upstream->easy);
    if (upstream->multi)
        libcurl.multi_cleanup(upstream->multi);
    *upstream = (struct upstream){0};
}

static bool is_same_origin(const struct origin *a, const struct origin *b)
{
    return a->is_tls == b->is_tls && a->host.port == b->host.port &&
           strcmp(a->host.name, b->host.name) == 0;
}

static bool open_handles(struct upstream *upstream, const struct account *account,
                         const struct origin *origin, struct egress_event *event)
{
    struct error err;
    if (!libcurl_load(&err))
        return fail_upstream(event, "%.400s", err.message);
    upstream->multi = libcurl.multi_init();
    if (!upstream->multi)
        return fail_upstream(event, "libcurl cannot start a transfer");
    upstream->account = account;
    upstream->origin = *origin;
    return true;
}

bool upstream_open(struct upstream *upstream, const struct proxy_server *proxy,
                   const struct account *account, const struct origin *origin,
                   struct egress_event *event)
{
    if (upstream->account == account && is_same_origin(&upstream->origin, origin))
        return true;
    upstream_close(upstream);
    return route_find(&proxy->setup.egress, account->grant, &origin->host, &upstream->route,
                      event) &&
           open_handles(upstream, account, origin, event);
}

bool upstream_open_like(struct upstream *upstream, const struct upstream *other,
                        struct egress_event *event)
{
    if (upstream->account == other->account && is_same_origin(&upstream->origin, &other->origin) &&
        memcmp(upstream->route.addresses, other->route.addresses, sizeof other->route.addresses) ==
            0)
        return true;
    upstream_close(upstream);
    upstream->route = other->route;
    return open_handles(upstream, other->account, &other->origin, event);
}

static void free_list(void *list)
{
    libcurl.slist_free_all(list);
}

/* NULL on failure. */
static struct curl_slist *list_of(struct pool *pool, const struct strings *lines)
{
    struct curl_slist *list = NULL;
    for (size_t i = 0; i < lines->count; i++) {
        struct curl_slist *longer = libcurl.slist_append(list, lines->items[i]);
        if (!longer)
            return NULL;
        list = list ? list : pool_adopt(pool, longer, free_list);
    }
    return list;
}

/* Whatever libcurl makes of names, it gets a socket only for an address that was checked. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    const struct upstream *upstream = context;
    if (purpose != CURLSOCKTYPE_IPCXN || !route_leads_to(&upstream->route, &to->addr))
        return CURL_SOCKET_BAD;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

static bool set_route(struct pool *pool, struct upstream *upstream)
{
    const struct route *route = &upstream->route;
    const struct host *host = &upstream->origin.host;
    if (!SET(upstream, PROXY, route->proxy_url ? route->proxy_url : "") ||
        !SET(upstream, NOPROXY, ""))
        return false;
    if (route->count == 0)
        return true;

    AUTO_BUF struct buf entry = {0};
    if (route->proxy_url) {
        buf_printf(&entry, "::%s:%d", ip_format(route->addresses).text, host->port);
    } else {
        buf_printf(&entry, "%s:%d", host->name, host->port);
        for (size_t i = 0; i < route->count; i++)
            buf_printf(&entry, "%c%s", i ? ',' : ':', ip_format(&route->addresses[i]).text);
    }
    struct curl_slist *list = list_of(pool, &(struct strings){(const char *[]){entry.data}, 1});
    if (route->proxy_url)
        return list && SET(upstream, HTTPPROXYTUNNEL, 1L) && SET(upstream, CONNECT_TO, list);
    return list && (host->is_address || SET(upstream, RESOLVE, list)) &&
           SET(upstream, OPENSOCKETFUNCTION, open_socket) &&
           SET(upstream, OPENSOCKETDATA, upstream);
}

/* The system's authorities come from its hashed directory where it has one, since that is read a
 * certificate at a time, while the bundle costs each connection a megabyte and tens of
 * milliseconds. A grant's own ca_file stands in place of them. */
static bool set_trust(struct upstream *upstream, const struct proxy_server *proxy)
{
    const struct account *account = upstream->account;
    struct curl_blob own = {(void *)account->authorities.data, account->authorities.len};
    struct curl_blob company = {(void *)proxy->authorities.data, proxy->authorities.len};
    const bool trusts_system = !account->grant->http.ca_file;
    const char *dir = NULL;
    if (libcurl.easy_getinfo(upstream->easy, CURLINFO_CAPATH, &dir) != CURLE_OK)
        return false;
    return SET(upstream, SSL_VERIFYPEER, 1L) && SET(upstream, SSL_VERIFYHOST, 2L) &&
           SET(upstream, SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           (trusts_system || SET(upstream, CAPATH, NULL)) &&
           ((trusts_system && !dir) || SET(upstream, CAINFO, NULL)) &&
           (!own.data || SET(upstream, CAINFO_BLOB, &own)) &&
           (!company.data || SET(upstream, PROXY_CAINFO_BLOB, &company));
}

static bool set_headers(struct pool *pool, struct upstream *upstream, const struct pairs *headers)
{
    struct strings lines = {0};
    strings_add(pool, &lines, "Accept:"); /* these two remove libcurl's own */
    strings_add(pool, &lines, "Expect:");
    for (size_t i = 0; i < headers->count; i++) {
        const struct pair *header = &headers->items[i];
        strings_add(
            pool, &lines,
            pool_printf(pool, "%s%s%s", header->name, *header->value ? ": " : ";", header->value));
    }
    struct curl_slist *list = list_of(pool, &lines);
    return list && SET(upstream, HTTPHEADER, list);
}

static bool set_request(struct pool *pool, struct upstream *upstream,
                        const struct http_request *request)
{
    const char *url = pool_printf(pool, "%s://%s%s%s%s", request->origin.is_tls ? "https" : "http",
                                  origin_text(pool, &request->origin), request->path,
                                  request->query ? "?" : "", request->query ? request->query : "");
    if (!SET(upstream, URL, url) || !SET(upstream, PATH_AS_IS, 1L) ||
        !SET(upstream, CUSTOMREQUEST, request->method))
        return false;
    if (strcmp(request->method, "HEAD") == 0)
        return SET(upstream, NOBODY, 1L);
    return (!request->is_chunked && request->body_len < 0) ||
           (SET(upstream, UPLOAD, 1L) &&
            SET(upstream, INFILESIZE_LARGE, (curl_off_t)request->body_len));
}

static bool set_transfer(struct upstream *upstream, const struct upstream_handlers *handlers)
{
    return SET(upstream, NOSIGNAL, 1L) && SET(upstream, ERRORBUFFER, upstream->problem) &&
           SET(upstream, HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(upstream, CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS) &&
           SET(upstream, BUFFERSIZE, (long)RECEIVE_LEN) &&
           SET(upstream, SUPPRESS_CONNECT_HEADERS, 1L) &&
           SET(upstream, READFUNCTION, handlers->give_body) &&
           SET(upstream, READDATA, handlers->context) &&
           SET(upstream, TRAILERFUNCTION, handlers->give_trailers) &&
           SET(upstream, TRAILERDATA, handlers->context) &&
           SET(upstream, HEADERFUNCTION, handlers->take_header) &&
           SET(upstream, HEADERDATA, handlers->context) &&
           SET(upstream, WRITEFUNCTION, handlers->take_body) &&
           SET(upstream, WRITEDATA, handlers->context);
}

bool upstream_prepare(struct pool *pool, struct upstream *upstream,
                      const struct proxy_server *proxy, const struct http_request *request,
                      const struct upstream_handlers *handlers, struct egress_event *event)
{
    /* Resetting a handle leaves libcurl's state of trailers, on which the next upload corrupts
     * memory. The connection belongs to `multi`, and stays. */
    libcurl.easy_cleanup(upstream->easy);
    upstream->easy = libcurl.easy_init();
    *upstream->problem = '\0';
    return (upstream->easy && set_transfer(upstream, handlers) && set_route(pool, upstream) &&
            set_trust(upstream, proxy) && set_request(pool, upstream, request) &&
            set_headers(pool, upstream, &request->headers)) ||
           fail_upstream(event, "libcurl refused an option; it must be 7.84 or later");
}
