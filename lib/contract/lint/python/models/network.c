/* What builds URLs, and what reaches for the network. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/python/models/api.h"

enum action {
    URL_JOIN,
    URL_ASSEMBLE,
    URL_HOST,
    URL_SCHEME,
    VERB,    /* its name is the method */
    REQUEST, /* of a URL or a prepared request; `detail` is the method, if it has one */
    PREPARE, /* `detail` is the method */
    PREPARE_URLLIB,
    URLOPEN,
    URLRETRIEVE, /* `detail` is the file */
    READ_IF_URL,
    HTTP_CONNECTION, /* `detail` is the port */
    CONNECT,         /* to a host, or to a (host, port) */
    CONNECT_IF_ADDRESS,
    CONNECT_IF_HOST, /* to a host or a URL, if one is given */
    MAIL_CLIENT,
    SET_OPTION,
};

#define CLIENTS "requests.Session httpx.Client aiohttp.ClientSession"

/* clang-format off */
static const struct api rows[] = {
    {"urllib.parse requests.compat", "urljoin", URL_JOIN, 0, 0, "0 base", "1 url"},
    {"urllib.parse", "urlunparse urlunsplit", URL_ASSEMBLE, 0, 0, "0 components"},
    {"url", "hostname netloc", URL_HOST, 0, API_ATTRIBUTE},
    {"url", "scheme", URL_SCHEME, 0, API_ATTRIBUTE},

    {"requests requests.api httpx", "get post put patch delete head options", VERB, RULE_HTTP, 0,
     "0 url"},
    {CLIENTS, "get post put patch delete head options", VERB, RULE_HTTP, 0, "0 url"},
    {"requests requests.api httpx aiohttp urllib3", "request stream", REQUEST, RULE_HTTP, 0,
     "1 url", "0 method"},
    {CLIENTS, "request stream", REQUEST, RULE_HTTP, 0, "1 url", "0 method"},
    {"urllib3.PoolManager http.client.HTTPConnection", "request urlopen putrequest", REQUEST,
     RULE_HTTP, 0, "1 url", "0 method"},
    {"httplib2.Http", "request", REQUEST, RULE_HTTP, 0, "0 uri", "1 method"},
    {CLIENTS, "send", REQUEST, RULE_HTTP, 0, "0 request"},
    {"requests httpx", "Request", PREPARE, RULE_HTTP, 0, "1 url", "0 method"},
    {"httpx.Client", "build_request", PREPARE, RULE_HTTP, 0, "1 url", "0 method"},
    {"urllib.request", "Request", PREPARE_URLLIB, RULE_HTTP, 0, "0 url", "5 method"},
    {"urllib.request", "urlopen", URLOPEN, RULE_HTTP, 0, "0 url", "1 data"},
    {"urllib.request.OpenerDirector", "open", URLOPEN, RULE_HTTP, 0, "0 fullurl", "1 data"},
    {"urllib.request", "urlretrieve", URLRETRIEVE, RULE_HTTP, 0, "0 url", "1 filename"},
    {"wget gdown", "download", URLRETRIEVE, RULE_HTTP, 0, "0 url", "1 out output"},
    {"pandas polars geopandas", "read_csv read_table read_fwf read_json read_html read_xml "
     "read_excel read_parquet read_feather scan_csv", READ_IF_URL, RULE_HTTP, 0,
     "0 filepath_or_buffer path_or_buf io"},
    {"pandas polars geopandas", "read_pickle read_orc read_sas read_stata read_file scan_parquet "
     "ExcelFile", READ_IF_URL, RULE_HTTP, 0, "0 filepath_or_buffer path source"},
    {"numpy", "loadtxt genfromtxt", READ_IF_URL, RULE_HTTP, 0, "0 fname"},
    {"imageio imageio.v2 imageio.v3 skimage.io feedparser lxml.html", "imread parse", READ_IF_URL,
     RULE_HTTP, 0, "0 uri fname"},
    {"xmlrpc.client", "ServerProxy Server", REQUEST, RULE_HTTP, 0, "0 uri"},
    {"urllib.robotparser", "RobotFileParser", READ_IF_URL, RULE_HTTP, 0, "0 url"},
    {"websockets websockets.client websockets.sync.client websocket",
     "connect create_connection WebSocketApp", REQUEST, RULE_HTTP, 0, "0 uri url"},
    {"aiohttp.ClientSession", "ws_connect", REQUEST, RULE_HTTP, 0, "0 url"},
    {"pycurl.Curl", "setopt", SET_OPTION, RULE_HTTP, 0, "1"},
    {"http.client", "HTTPConnection HTTPSConnection", HTTP_CONNECTION, RULE_HTTP, 0, "0 host",
     "1 port"},
    {"urllib3 urllib3.connectionpool", "HTTPConnectionPool HTTPSConnectionPool", HTTP_CONNECTION,
     RULE_HTTP, 0, "0 host", "1 port"},

    {"socket.socket", "connect connect_ex", CONNECT, RULE_CONNECT, 0, "0"},
    {"socket.socket", "sendto", CONNECT, RULE_CONNECT, 0, "2 1"},
    {"*", "connect connect_ex sock_connect", CONNECT_IF_ADDRESS, RULE_CONNECT, 0, "1 0"},
    {"socket", "create_connection", CONNECT, RULE_CONNECT, 0, "0 address"},
    {"socket", "getaddrinfo gethostbyname gethostbyname_ex gethostbyaddr", CONNECT, RULE_CONNECT, 0,
     "0 host"},
    {"ssl", "get_server_certificate", CONNECT, RULE_CONNECT, 0, "0 addr"},
    {"asyncio", "open_connection", CONNECT_IF_HOST, RULE_CONNECT, 0, "0 host"},
    {"asyncio.AbstractEventLoop", "create_connection", CONNECT_IF_HOST, RULE_CONNECT, 0, "1 host"},
    {"multiprocessing.connection", "Client", CONNECT, RULE_CONNECT, 0, "0 address"},
    {"ftplib smtplib imaplib poplib telnetlib nntplib",
     "FTP FTP_TLS SMTP SMTP_SSL LMTP IMAP4 IMAP4_SSL POP3 POP3_SSL Telnet NNTP NNTP_SSL",
     MAIL_CLIENT, RULE_CONNECT, 0, "0 host"},
    {"client", "connect open", CONNECT_IF_HOST, RULE_CONNECT, 0, "0 host hostname"},
    {"logging.handlers", "SocketHandler DatagramHandler SMTPHandler SysLogHandler HTTPHandler",
     CONNECT_IF_HOST, RULE_CONNECT, 0, "0 host mailhost address"},
    {"paramiko", "Transport", CONNECT_IF_HOST, RULE_CONNECT, 0, "0 sock"},
    {"redis pymongo", "Redis StrictRedis from_url MongoClient", CONNECT_IF_HOST, RULE_CONNECT, 0,
     "0 host url"},
    {"psycopg2 psycopg pymysql MySQLdb mysql.connector asyncpg", "connect", CONNECT_IF_HOST,
     RULE_CONNECT, 0, "host"},
};
/* clang-format on */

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
        return py_is_url(url) ? url : &py_unknown_text;
    size_t end = host_end(base, &start);
    if (py_text_starts(url, "//"))
        return py_concat(a, py_substring(a, base, 0, start - 2), url);
    if (!end || !base->text.is_whole)
        return end ? py_text(a, (struct known_text){{base->text.start.data, end + 1}, false})
                   : base;
    bool is_rooted = py_text_starts(url, "/");
    base = py_substring(
        a, base, 0,
        is_rooted || py_basename_offset(base) <= end ? end : py_basename_offset(base) - 1);
    return py_concat(a, is_rooted ? base : py_concat(a, base, py_literal(a, "/")), url);
}

static const struct value *act_on_url(struct analysis *a, const struct library_call *call)
{
    const struct value *url = call->inner;
    if (call->api->action == URL_JOIN)
        return join_url(a, call->first, call->second);
    if (call->api->action == URL_ASSEMBLE) {
        url = py_concat(a, py_item(a, call->first, &py_false), py_literal(a, "://"));
        url =
            py_concat(a, py_concat(a, url, py_item(a, call->first, &py_true)), py_literal(a, "/"));
        return py_concat(a, url, &py_unknown_text);
    }
    if (!py_is_url(url))
        return &py_unknown_text;
    size_t start;
    size_t end = host_end(url, &start);
    if (call->api->action == URL_SCHEME)
        return py_substring(a, url, 0, start - strlen("://"));
    const struct value *host = end ? py_substring(a, url, start, end) : &py_unknown_text;
    return py_text_has(host, "@") || py_text_has(host, ":") ? &py_unknown_text : host;
}

/* NULL if it is not one of HTTP's. */
static const char *method_named(struct known_text name)
{
    static const char methods[][8] = {"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"};
    for (size_t i = 0; name.is_whole && i < LEN(methods); i++)
        if (name.start.len == strlen(methods[i]) &&
            strncasecmp(name.start.data, methods[i], name.start.len) == 0)
            return methods[i];
    return NULL;
}

/* A client's base URL stands before any URL that has no host. */
static const struct value *with_base(struct analysis *a, const struct value *base,
                                     const struct value *url)
{
    if (py_is_url(url) || !py_is_url(base))
        return url;
    struct bytes start = base->text.start;
    if (base->text.is_whole && start.data[start.len - 1] == '/')
        base = py_substring(a, base, 0, start.len - 1);
    return py_concat(a, py_text_starts(url, "/") ? base : py_concat(a, base, py_literal(a, "/")),
                     url);
}

static void emit_request(struct analysis *a, const struct library_call *call,
                         const struct value *url, const struct value *method)
{
    url = py_combine(a, with_base, call->inner, url);
    for (size_t i = 0; i < option_count(url); i++)
        for (size_t j = 0; j < option_count(method); j++)
            if (option_at(url, i) != &py_none && (i + j == 0 || py_spend(a, 4)))
                py_emit_call(a, call,
                             (struct event){EVENT_REQUEST, .target = text_of(option_at(url, i)),
                                            .method = method_named(text_of(option_at(method, j)))});
}

/* `method` stands in where `request` is a URL, or names none. */
static void send_request(struct analysis *a, const struct library_call *call,
                         const struct value *request, const struct value *method)
{
    if (request->kind == VALUE_OBJECT) {
        const struct value *own_method = py_item(a, request->inner, &py_true);
        method = own_method == &py_none ? method : own_method;
        request = py_item(a, request->inner, &py_false);
    }
    emit_request(a, call, request, method);
}

static const struct value *urllib_method(struct analysis *a, const struct library_call *call,
                                         const struct value *without_body)
{
    const struct value *body = py_argument(call, "1 data");
    return body && body != &py_none ? py_literal(a, "POST") : without_body;
}

static const struct value *connect_http(struct analysis *a, const struct library_call *call)
{
    const struct value *host = call->first;
    const struct value *port = call->second;
    bool has_port = port->kind == VALUE_NUMBER && port->number > 0 && port->number <= UINT16_MAX;
    py_emit_call(a, call,
                 (struct event){EVENT_HTTP_HOST, .target = text_of(host),
                                .port = has_port ? (int)port->number : 0});
    bool is_secure = strstr(call->callee->member, "HTTPS");
    const struct value *base =
        py_concat(a, py_literal(a, is_secure ? "https://" : "http://"), host);
    if (has_port)
        base = py_concat(a, py_concat(a, base, py_literal(a, ":")), port);
    return py_object(a, "http.client.HTTPConnection", base);
}

static void emit_connect(struct analysis *a, const struct library_call *call,
                         const struct value *address)
{
    const struct value *hosts =
        address->kind == VALUE_LIST ? py_item(a, address, &py_false) : address;
    for (size_t i = 0; i < option_count(hosts); i++) {
        const struct value *host = option_at(hosts, i);
        enum event_kind kind = py_is_url(host) ? EVENT_REQUEST : EVENT_CONNECT;
        if (host != &py_none)
            py_emit_call(a, call, (struct event){kind, .target = text_of(host)});
    }
}

static bool is_address(struct analysis *a, const struct value *value)
{
    return py_is_exact_list(value) && value->container->count == 2 &&
           py_item(a, value, &py_false)->kind == VALUE_TEXT &&
           py_item(a, value, &py_true)->kind == VALUE_NUMBER;
}

static const struct value *act_on_socket(struct analysis *a, const struct library_call *call)
{
    const struct value *address = py_argument(call, call->api->argument);
    enum action action = call->api->action;
    /* The text that a socket connects to is the path of a Unix socket. */
    bool is_path =
        call->self->kind == VALUE_OBJECT && action == CONNECT && address && is_text(address);
    if (address && !is_path && (action != CONNECT_IF_ADDRESS || is_address(a, address)))
        emit_connect(a, call, address);
    if (action == CONNECT)
        return py_object(a, "socket.socket", &py_unknown);
    return action == MAIL_CLIENT ? py_object(a, "client", &py_unknown) : NULL;
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    static const struct api download = {.rule = RULE_WRITE};
    const struct value *url = call->first;
    const struct value *detail = py_argument(call, call->api->detail);
    const struct value *get = py_literal(a, "GET");
    enum action action = call->api->action;
    if (action < VERB)
        return act_on_url(a, call);
    a->sensitive_uses++;
    if ((action == READ_IF_URL || action == SET_OPTION) && !py_is_url(url))
        return NULL;
    switch (action) {
    case VERB:
        emit_request(a, call, url, py_literal(a, call->callee->member));
        return NULL;
    case REQUEST:
    case SET_OPTION:
        send_request(a, call, url, or_unknown(detail));
        return NULL;
    case PREPARE:
    case PREPARE_URLLIB:
        if (action == PREPARE_URLLIB && (!detail || detail == &py_none))
            detail = urllib_method(a, call, &py_none);
        return py_object(a, "request", py_tuple_of(a, url, or_unknown(detail)));
    case URLOPEN:
        send_request(a, call, url, urllib_method(a, call, get));
        return NULL;
    case URLRETRIEVE:
    case READ_IF_URL:
        if (action == URLRETRIEVE && detail)
            py_emit_write(
                a, &(struct library_call){&download, call->callee, call->self, call->arguments},
                detail);
        emit_request(a, call, url, get);
        return NULL;
    case HTTP_CONNECTION:
        return connect_http(a, call);
    default:
        return act_on_socket(a, call);
    }
}

const struct api_table py_network_apis = {rows, LEN(rows), act};
