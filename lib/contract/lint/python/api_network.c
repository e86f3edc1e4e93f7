/* What reaches for the network. */
#include <string.h>

#include "contract/lint/python/api.h"

enum action {
    VERB,    /* its name is the method */
    REQUEST, /* `detail` is the method */
    SEND,    /* of a prepared request */
    PREPARE, /* `detail` is the method */
    PREPARE_URLLIB,
    URLOPEN,
    URLRETRIEVE, /* `detail` is the file */
    READ_IF_URL,
    CONTACT,         /* a URL, by any method */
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
    {"requests requests.api httpx", "get post put patch delete head options", VERB, RULE_HTTP, 0,
     "0 url"},
    {CLIENTS, "get post put patch delete head options", VERB, RULE_HTTP, 0, "0 url"},
    {"requests requests.api httpx aiohttp urllib3", "request stream", REQUEST, RULE_HTTP, 0,
     "1 url", "0 method"},
    {CLIENTS, "request stream", REQUEST, RULE_HTTP, 0, "1 url", "0 method"},
    {"urllib3.PoolManager http.client.HTTPConnection", "request urlopen putrequest", REQUEST,
     RULE_HTTP, 0, "1 url", "0 method"},
    {"httplib2.Http", "request", REQUEST, RULE_HTTP, 0, "0 uri", "1 method"},
    {CLIENTS, "send", SEND, RULE_HTTP, 0, "0 request"},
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
    {"xmlrpc.client", "ServerProxy Server", CONTACT, RULE_HTTP, 0, "0 uri"},
    {"urllib.robotparser", "RobotFileParser", READ_IF_URL, RULE_HTTP, 0, "0 url"},
    {"websockets websockets.client websockets.sync.client websocket",
     "connect create_connection WebSocketApp", CONTACT, RULE_HTTP, 0, "0 uri url"},
    {"aiohttp.ClientSession", "ws_connect", CONTACT, RULE_HTTP, 0, "0 url"},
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

static void note_request(struct analysis *a, const struct library_call *call,
                         const struct value *url, const struct value *method)
{
    url = py_combine(a, with_base, py_inner(call), url);
    for (size_t i = 0; i < option_count(url); i++)
        for (size_t j = 0; j < option_count(method); j++)
            if (option_at(url, i) != &py_none && (i + j == 0 || py_spend(a, 4)))
                py_note_call(a, call,
                             (struct event){EVENT_REQUEST, .target = text_of(option_at(url, i)),
                                            .method = method_named(text_of(option_at(method, j)))});
}

void py_note_upload(struct analysis *a, const struct library_call *call, const struct value *url)
{
    py_note(a, (struct event){EVENT_REQUEST, RULE_HTTP, py_member_name(call), url->text, "PUT"});
}

static const struct value *prepared(struct analysis *a, const struct value *url,
                                    const struct value *method)
{
    return py_object(a, "request", py_tuple_of(a, url, method));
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
    note_request(a, call, request, method);
}

static const struct value *urllib_method(struct analysis *a, const struct library_call *call,
                                         const struct value *without_body)
{
    const struct value *body = py_argument(call, "1 data");
    return body && body != &py_none ? py_literal(a, "POST") : without_body;
}

static void note_download(struct analysis *a, const struct library_call *call,
                          const struct value *file)
{
    static const struct api as_write = {.rule = RULE_WRITE};
    struct library_call write = *call;
    write.api = &as_write;
    if (file)
        py_note_write(a, &write, file);
}

static const struct value *connect_http(struct analysis *a, const struct library_call *call)
{
    const struct value *host = py_subject(call);
    const struct value *port = or_unknown(py_argument(call, call->api->detail));
    bool has_port = port->kind == VALUE_NUMBER && port->number > 0 && port->number <= UINT16_MAX;
    py_note_call(a, call,
                 (struct event){EVENT_HTTP_HOST, .target = text_of(host),
                                .port = has_port ? (int)port->number : 0});
    bool is_secure = strstr(py_member_name(call), "HTTPS");
    const struct value *base =
        py_concat(a, py_literal(a, is_secure ? "https://" : "http://"), host);
    if (has_port)
        base = py_concat(a, py_concat(a, base, py_literal(a, ":")), port);
    return py_object(a, "http.client.HTTPConnection", base);
}

static void note_connect(struct analysis *a, const struct library_call *call,
                         const struct value *address)
{
    const struct value *hosts =
        address->kind == VALUE_LIST ? py_item(a, address, &py_false) : address;
    for (size_t i = 0; i < option_count(hosts); i++) {
        const struct value *host = option_at(hosts, i);
        enum event_kind kind = py_is_url(host) ? EVENT_REQUEST : EVENT_CONNECT;
        if (host != &py_none)
            py_note_call(a, call, (struct event){kind, .target = text_of(host)});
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
        note_connect(a, call, address);
    if (action == CONNECT)
        return py_object(a, "socket.socket", &py_unknown);
    return action == MAIL_CLIENT ? py_object(a, "client", &py_unknown) : NULL;
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct value *url = py_subject(call);
    const struct value *detail = py_argument(call, call->api->detail);
    const struct value *get = py_literal(a, "GET");
    enum action action = call->api->action;
    a->sightings++;
    if ((action == READ_IF_URL || action == SET_OPTION) && !py_is_url(url))
        return NULL;
    switch (action) {
    case VERB:
        note_request(a, call, url, py_literal(a, py_member_name(call)));
        return NULL;
    case REQUEST:
    case CONTACT:
    case SET_OPTION:
    case SEND:
        send_request(a, call, url, or_unknown(detail));
        return NULL;
    case PREPARE:
        return prepared(a, url, or_unknown(detail));
    case PREPARE_URLLIB:
        return prepared(a, url,
                        detail && detail != &py_none ? detail : urllib_method(a, call, &py_none));
    case URLOPEN:
        send_request(a, call, url, urllib_method(a, call, get));
        return NULL;
    case URLRETRIEVE:
        note_download(a, call, detail);
        note_request(a, call, url, get);
        return NULL;
    case READ_IF_URL:
        note_request(a, call, url, get);
        return NULL;
    case HTTP_CONNECTION:
        return connect_http(a, call);
    default:
        return act_on_socket(a, call);
    }
}

const struct api_table py_network_apis = {rows, LEN(rows), act};
