#include "helper/egress/upstream.h"

#include <string.h>

#include "core/base/text.h"
#include "core/secret/redact.h"

enum { CONNECT_TIMEOUT_MS = 30000, RECEIVE_LEN = 64 * 1024 };

#define SET(easy, option, value) (libcurl.easy_setopt(easy, CURLOPT_##option, value) == CURLE_OK)

void upstream_close(struct upstream *upstream)
{
    if (upstream->main.multi)
        libcurl.multi_cleanup(upstream->main.multi);
    if (upstream->probe.multi)
        libcurl.multi_cleanup(upstream->probe.multi);
    *upstream = (struct upstream){.last_cleared = upstream->last_cleared};
}

static bool is_same_origin(const struct origin *a, const struct origin *b)
{
    return a->is_tls == b->is_tls && a->host.port == b->host.port &&
           strcmp(a->host.name, b->host.name) == 0;
}

bool upstream_open(struct upstream *upstream, const struct account *account,
                   const struct http_request *request, struct egress_event *event)
{
    const struct egress_setup *setup = &account->proxy->setup;
    if (upstream->account != account || !is_same_origin(&upstream->origin, &request->origin)) {
        upstream_close(upstream);
        if (!route_find(setup, &request->origin, &upstream->route, event))
            return false;
        upstream->account = account;
        upstream->origin = request->origin;
    }
    if (!decide_route(setup, account->grant, request, &upstream->route, event))
        return false;
    const char *problem = libcurl_load();
    return !problem || fail_upstream(event, "%.400s", problem);
}

/* libcurl only reads the list of an option, so the pool can own it. */
static struct curl_slist *prepend(struct pool *pool, const char *line, struct curl_slist *rest)
{
    struct curl_slist *list = pool_alloc(pool, 1, sizeof *list);
    *list = (struct curl_slist){(char *)line, rest};
    return list;
}

/* Whatever libcurl makes of names, it gets a socket only for an address that was checked. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    const struct route *route = context;
    struct in6_addr wanted;
    if (purpose != CURLSOCKTYPE_IPCXN || !address_of_socket(&to->addr, &wanted))
        return CURL_SOCKET_BAD;
    for (size_t i = 0; i < route->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&wanted, &route->addresses[i]))
            return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    return CURL_SOCKET_BAD;
}

static bool set_route(struct pool *pool, CURL *easy, const struct upstream *upstream)
{
    const struct route *route = &upstream->route;
    const struct host *host = &upstream->origin.host;
    if (!SET(easy, PROXY, route->proxy_url ? route->proxy_url : "") || !SET(easy, NOPROXY, ""))
        return false;
    if (route->count == 0)
        return true;

    const char *addresses = pool_strdup(pool, ip_format(route->addresses).text);
    if (route->proxy_url && !route->proxy_gets_name) {
        const char *target = pool_printf(pool, "::%s:%d", addresses, host->port);
        return SET(easy, HTTPPROXYTUNNEL, 1L) && SET(easy, CONNECT_TO, prepend(pool, target, NULL));
    }
    for (size_t i = 1; i < route->count; i++)
        addresses = pool_printf(pool, "%s,%s", addresses, ip_format(&route->addresses[i]).text);
    const char *entry = pool_printf(pool, "%s:%d:%s", host->name, host->port, addresses);
    return (host->is_address || SET(easy, RESOLVE, prepend(pool, entry, NULL))) &&
           (route->proxy_url ||
            (SET(easy, OPENSOCKETFUNCTION, open_socket) && SET(easy, OPENSOCKETDATA, route)));
}

/* The system's authorities come from its hashed directory where it has one, since that is read a
 * certificate at a time, while the bundle costs each connection a megabyte and tens of
 * milliseconds. A grant's own ca_file stands in place of them. */
static bool set_trust(CURL *easy, const struct account *account)
{
    const struct proxy_server *proxy = account->proxy;
    struct curl_blob own = {(void *)account->authorities.data, account->authorities.len};
    struct curl_blob company = {(void *)proxy->authorities.data, proxy->authorities.len};
    const bool trusts_system = !account->grant->http.ca_file;
    const char *dir = NULL;
    if (libcurl.easy_getinfo(easy, CURLINFO_CAPATH, &dir) != CURLE_OK)
        return false;
    return SET(easy, SSL_VERIFYPEER, 1L) && SET(easy, SSL_VERIFYHOST, 2L) &&
           SET(easy, SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           (trusts_system || SET(easy, CAPATH, NULL)) &&
           ((trusts_system && !dir) || SET(easy, CAINFO, NULL)) &&
           (!own.data || SET(easy, CAINFO_BLOB, &own)) &&
           (!company.data || SET(easy, PROXY_CAINFO_BLOB, &company));
}

static bool set_headers(struct pool *pool, CURL *easy, const struct pairs *headers)
{
    struct curl_slist *list = NULL;
    for (size_t i = headers->count; i-- > 0;) {
        const struct pair header = headers->items[i];
        const char *mark = *header.value ? ": " : ";";
        list = prepend(pool, pool_printf(pool, "%s%s%s", header.name, mark, header.value), list);
    }
    /* These two remove libcurl's own. */
    return SET(easy, HTTPHEADER, prepend(pool, "Accept:", prepend(pool, "Expect:", list)));
}

static bool set_request(struct pool *pool, CURL *easy, const struct http_request *request)
{
    if (!SET(easy, URL, request_url(pool, request)) || !SET(easy, PATH_AS_IS, 1L) ||
        !SET(easy, CUSTOMREQUEST, request->method))
        return false;
    if (strcmp(request->method, "HEAD") == 0)
        return SET(easy, NOBODY, 1L);
    return (!request->is_chunked && request->body_len < 0) ||
           (SET(easy, UPLOAD, 1L) && SET(easy, INFILESIZE_LARGE, (curl_off_t)request->body_len));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static size_t pass_line(char *line, size_t size, size_t count, void *context)
{
    const struct upstream_handlers *to = context;
    return to->take_line(to->context, (struct bytes){line, size * count}) ? size * count : 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static size_t pass_body(char *data, size_t size, size_t count, void *context)
{
    const struct upstream_handlers *to = context;
    return to->take_body(to->context, (struct bytes){data, size * count}) ? size * count : 0;
}

static bool set_transfer(CURL *easy, const struct upstream_handlers *handlers)
{
    if (handlers->use_connection &&
        !(SET(easy, CONNECT_ONLY, 1L) && SET(easy, HTTPPROXYTUNNEL, 1L)))
        return false;
    /* A response may be quiet for as long as it likes, so only this finds a server that has gone.
     */
    return SET(easy, TCP_KEEPALIVE, 1L) && SET(easy, NOSIGNAL, 1L) &&
           SET(easy, HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(easy, CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS) &&
           SET(easy, BUFFERSIZE, (long)RECEIVE_LEN) && SET(easy, SUPPRESS_CONNECT_HEADERS, 1L) &&
           SET(easy, READFUNCTION, handlers->give_body) && SET(easy, READDATA, handlers->context) &&
           SET(easy, TRAILERFUNCTION, handlers->give_trailers) &&
           SET(easy, TRAILERDATA, handlers->context) && SET(easy, HEADERFUNCTION, pass_line) &&
           SET(easy, HEADERDATA, handlers) && SET(easy, WRITEFUNCTION, pass_body) &&
           SET(easy, WRITEDATA, handlers);
}

/* libcurl's message can quote the server, or the upstream proxy's URL and its password. */
static bool explain(const struct upstream *upstream, CURLcode outcome, const char *problem,
                    struct egress_event *event)
{
    if (!*problem || (upstream->route.proxy_url && strstr(problem, upstream->route.proxy_url)))
        problem = libcurl.easy_strerror(outcome);
    AUTO_BUF struct buf text = {0};
    (void)redact(&upstream->account->proxy->secrets, bytes_of(problem), &text);
    return fail_upstream(event, "the request to %.100s failed: %s", event->host, buf_text(&text));
}

/* Resetting it for another request would leave libcurl's state of trailers, on which the next
 * upload corrupts memory. */
static void free_easy(void *context)
{
    struct curl_handles *handles = context;
    libcurl.multi_remove_handle(handles->multi, handles->easy);
    libcurl.easy_cleanup(handles->easy);
}

bool upstream_run(const struct upstream *upstream, struct curl_handles *handles,
                  const struct http_request *request, const struct upstream_handlers *handlers,
                  struct egress_event *event)
{
    char problem[CURL_ERROR_SIZE] = "";
    AUTO_POOL struct pool pool = {0};
    if (!handles->multi)
        handles->multi = libcurl.multi_init();
    CURL *easy = handles->easy = libcurl.easy_init();
    const bool is_set = easy && SET(easy, ERRORBUFFER, problem) && set_transfer(easy, handlers) &&
                        set_route(&pool, easy, upstream) && set_trust(easy, upstream->account) &&
                        set_request(&pool, easy, request) &&
                        set_headers(&pool, easy, &request->headers);
    pool_adopt(&pool, handles, free_easy);
    if (!is_set)
        return fail_upstream(event, "libcurl refused an option; it must be 7.84 or later");
    if (libcurl.multi_add_handle(handles->multi, easy) != CURLM_OK)
        return fail_upstream(event, "libcurl cannot start a transfer");

    int running;
    while (libcurl.multi_perform(handles->multi, &running) == CURLM_OK && running > 0)
        if (!handlers->wait(handlers->context))
            return false;
    const CURLMsg *end = libcurl.multi_info_read(handles->multi, &running);
    const CURLcode outcome = end ? end->data.result : CURLE_FAILED_INIT;
    if (outcome != CURLE_OK)
        return explain(upstream, outcome, problem, event);
    return !handlers->use_connection || handlers->use_connection(handlers->context);
}

static enum arrival arrival_of(CURLcode outcome, size_t count)
{
    if (outcome == CURLE_AGAIN)
        return NOT_YET;
    return outcome == CURLE_OK && count > 0 ? ARRIVED : GONE;
}

enum arrival upstream_receive(const struct upstream *upstream, struct buf *input)
{
    size_t count = 0;
    const CURLcode outcome = libcurl.easy_recv(upstream->main.easy, buf_reserve(input, RECEIVE_LEN),
                                               RECEIVE_LEN, &count);
    buf_resize(input, input->len + count);
    return arrival_of(outcome, count);
}

enum arrival upstream_send(const struct upstream *upstream, struct bytes *data)
{
    size_t count = 0;
    const CURLcode outcome = libcurl.easy_send(upstream->main.easy, data->data, data->len, &count);
    *data = (struct bytes){data->data + count, data->len - count};
    return arrival_of(outcome, count);
}

int upstream_socket(const struct upstream *upstream)
{
    curl_socket_t fd = CURL_SOCKET_BAD;
    (void)libcurl.easy_getinfo(upstream->main.easy, CURLINFO_ACTIVESOCKET, &fd);
    return fd;
}
