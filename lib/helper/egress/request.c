#include "helper/egress/request.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"
#include "helper/egress/url_path.h"

struct head_parser {
    struct pool *pool;
    const struct origin *tunnel;
    struct http_request *request;
    struct egress_event *event;
    bool has_host;
};

int origin_usual_port(const struct origin *origin)
{
    return origin->is_tls ? PORT_OF_HTTPS : PORT_OF_HTTP;
}

const char *origin_text(struct pool *pool, const struct origin *origin)
{
    if (origin->host.port == origin_usual_port(origin))
        return pool_strdup(pool, origin->host.name);
    return pool_printf(pool, "%s:%d", origin->host.name, origin->host.port);
}

const char *request_url(struct pool *pool, const struct http_request *request)
{
    return pool_printf(pool, "%s://%s%s%s%s", request->origin.is_tls ? "https" : "http",
                       origin_text(pool, &request->origin), request->path,
                       request->query ? "?" : "", request->query ? request->query : "");
}

bool header_parse(char *line, struct pair *out)
{
    char *value = strchr(line, ':');
    if (!value)
        return false;
    *value++ = '\0';
    value += strspn(value, " \t");
    size_t len = strlen(value);
    while (len > 0 && isblank((uint8_t)value[len - 1]))
        value[--len] = '\0';
    for (size_t i = 0; i < len; i++)
        if (iscntrl((uint8_t)value[i]) && value[i] != '\t')
            return false;
    *out = (struct pair){line, value};
    return is_word(line, "!#$%&'*+-.^_`|~");
}

/* To a CGI server, all punctuation in a name is the same. */
static int fold(char c)
{
    return ispunct((uint8_t)c) ? '-' : tolower((uint8_t)c);
}

bool header_is_among(const char *name, struct names names)
{
    for (size_t i = 0; i < names.count; i++) {
        const char *known = names.items[i];
        size_t at = 0;
        while (known[at] && known[at] == fold(name[at]))
            at++;
        if (!known[at] && !name[at])
            return true;
    }
    return false;
}

bool header_is_hop_by_hop(const char *name)
{
    static const char *const names[] = {
        "connection",
        "content-length",
        "expect",
        "host",
        "http2-settings",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    };
    return header_is_among(name, NAMES(names));
}

int64_t content_length_parse(const char *text)
{
    enum { DIGITS_MAX = 15 };
    const size_t len = strspn(text, "0123456789");
    return len > 0 && len <= DIGITS_MAX && !text[len] ? strtoll(text, NULL, 10) : -1;
}

/* Every place that names the host must name the same one. */
static bool agree_on_host(struct head_parser *parser, struct bytes text)
{
    struct origin *origin = &parser->request->origin;
    struct host named;
    if (!host_parse(text, &named))
        return deny_malformed(parser->event, "the host is not a name or an address");
    const bool has_port = named.port != 0;
    named.port = has_port ? named.port : origin_usual_port(origin);
    if (!*origin->host.name) {
        const int port = origin->host.port ? origin->host.port : named.port;
        origin->host = named;
        origin->host.port = port;
    }
    /* The Host of a CONNECT often leaves the port out. */
    const bool is_port_free = !has_port && !parser->request->path;
    if (strcmp(named.name, origin->host.name) != 0 ||
        (named.port != origin->host.port && !is_port_free))
        return deny(parser->event, "host_mismatch",
                    "the CONNECT target, the URL and the Host header must name the same host");
    return true;
}

static bool parse_path_and_query(struct head_parser *parser, const char *text)
{
    struct http_request *request = parser->request;
    const char *mark = strchrnul(text, '?');
    request->path = url_path_normalize(parser->pool, (struct bytes){text, (size_t)(mark - text)});
    if (!request->path)
        return deny_malformed(parser->event,
                              "the path is too long, or servers differ on what it means");
    if (!*mark)
        return true;
    AUTO_BUF struct buf query = {0};
    for (const char *at = mark + 1; *at; at++)
        buf_printf(&query, isascii(*at) ? "%c" : "%%%02X", (uint8_t)*at);
    request->query = pool_strdup(parser->pool, buf_text(&query));
    return true;
}

static bool has_scheme(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

static bool parse_target(struct head_parser *parser, const char *target)
{
    struct origin *origin = &parser->request->origin;
    for (const char *at = target; *at; at++)
        if (iscntrl((uint8_t)*at) || *at == '#')
            return deny_malformed(parser->event, "the URL holds a control character or a #");
    if (strcmp(parser->request->method, "CONNECT") == 0) {
        origin->is_tls = true;
        return (!parser->tunnel && host_parse(bytes_of(target), &origin->host) &&
                origin->host.port) ||
               deny_malformed(parser->event, "CONNECT takes host:port, and only once");
    }
    if (parser->tunnel && *target == '/')
        return parse_path_and_query(parser, target);

    const bool is_tls = has_scheme(target, "https://") || has_scheme(target, "wss://");
    if (!is_tls && !has_scheme(target, "http://") && !has_scheme(target, "ws://"))
        return deny_malformed(parser->event, "a proxy takes a whole http or https URL");
    if (parser->tunnel && is_tls != origin->is_tls)
        return deny_malformed(parser->event, "the URL's scheme is not that of the tunnel");
    origin->is_tls = is_tls;
    const char *host = strchr(target, '/') + 2;
    const size_t host_len = strcspn(host, "/?");
    return parse_path_and_query(parser, host + host_len) &&
           agree_on_host(parser, (struct bytes){host, host_len});
}

static bool parse_request_line(struct head_parser *parser, char *line)
{
    struct http_request *request = parser->request;
    const char *method = strsep(&line, " ");
    const char *target = strsep(&line, " ");
    if (!line || !is_word(method, "-_") || strlen(method) >= sizeof parser->event->method ||
        (strcmp(line, "HTTP/1.1") != 0 && strcmp(line, "HTTP/1.0") != 0))
        return deny_malformed(parser->event, "expected METHOD URL HTTP/1.1");
    request->method = method;
    request->is_http_1_0 = request->wants_close = ends_with(line, "0");
    return parse_target(parser, target);
}

static bool take_framing(struct head_parser *parser, bool is_length, const char *value)
{
    struct http_request *request = parser->request;
    if (request->is_chunked || request->body_len >= 0)
        return deny_malformed(parser->event, "the length of the body is given more than once");
    if (is_length)
        request->body_len = content_length_parse(value);
    else
        request->is_chunked = strcasecmp(value, "chunked") == 0 && !request->is_http_1_0;
    return request->is_chunked || request->body_len >= 0 ||
           deny_malformed(parser->event, "expected a Content-Length in digits, or plain chunks");
}

static bool take_header(struct head_parser *parser, struct pair header)
{
    /* With these, a server would act on another method, path or host than the one checked. */
    static const char *const overrides[] = {
        "x-http-method-override", "x-http-method",      "x-method-override", "x-original-url",
        "x-rewrite-url",          "x-forwarded-host",   "x-original-method", "x-original-uri",
        "x-original-host",        "x-forwarded-method", "x-forwarded-uri",   "forwarded",
    };
    struct http_request *request = parser->request;
    const bool is_length = strcasecmp(header.name, "content-length") == 0;
    if (is_length || strcasecmp(header.name, "transfer-encoding") == 0)
        return take_framing(parser, is_length, header.value);
    if (strcasecmp(header.name, "host") == 0) {
        if (parser->has_host)
            return deny_malformed(parser->event, "there is more than one Host header");
        parser->has_host = true;
        return agree_on_host(parser, bytes_of(header.value));
    }
    if (header_is_among(header.name, NAMES(overrides)))
        return deny_malformed(parser->event, "%s would override what is checked", header.name);
    if (strcasecmp(header.name, "connection") == 0 && strcasestr(header.value, "close"))
        request->wants_close = true;
    if (strcasecmp(header.name, "content-encoding") == 0 && strcasestr(header.value, "aws-chunked"))
        request->is_aws_chunked = true;
    if (strcasecmp(header.name, "expect") == 0)
        request->expects_continue = !request->is_http_1_0;
    if (strcasecmp(header.name, "upgrade") == 0 && strcasecmp(header.value, "websocket") == 0)
        request->is_websocket = strcmp(request->method, "GET") == 0 && !request->is_http_1_0;
    if (!header_is_hop_by_hop(header.name))
        POOL_PUSH(parser->pool, &request->headers, header);
    return true;
}

/* NULL unless the line ends in CR LF. */
static char *next_line(char **rest)
{
    char *line = strsep(rest, "\n");
    if (!*rest || !ends_with(line, "\r"))
        return NULL;
    line[strlen(line) - 1] = '\0';
    return line;
}

bool request_parse(struct pool *pool, struct bytes head, const struct origin *tunnel,
                   struct http_request *out, struct egress_event *event)
{
    static const char *const bodiless[] = {"CONNECT", "GET", "HEAD", "OPTIONS"};
    struct head_parser parser = {pool, tunnel, out, event};
    *out = (struct http_request){.body_len = -1};
    if (tunnel)
        out->origin = *tunnel;
    char *rest = pool_strndup(pool, head.data, head.len);
    for (size_t count = 0;; count++) {
        char *line = next_line(&rest);
        struct pair header;
        if (!line)
            return deny_malformed(event, "each line of the head must end in CR LF");
        if (count > 0 && !*line)
            break;
        if (count > HEADERS_MAX)
            return deny_malformed(event, "there are more than %d headers", HEADERS_MAX);
        if (count > 0 && !header_parse(line, &header))
            return deny_malformed(event, "header %zu is not Name: value", count);
        if (count == 0 ? !parse_request_line(&parser, line) : !take_header(&parser, header))
            return false;
    }
    if (out->path && !parser.has_host && (!out->is_http_1_0 || !*out->origin.host.name))
        return deny_malformed(event, "the Host header is missing");
    /* A server that expects no body may leave it unread, and then take it for the next request. */
    if ((out->is_chunked || out->body_len > 0) &&
        name_index(bodiless, LEN(bodiless), out->method) >= 0)
        return deny_malformed(event, "%s takes no body", out->method);
    return true;
}

struct body_reader body_reader_start(const struct http_request *request)
{
    if (request->is_chunked)
        return (struct body_reader){BODY_CHUNK_SIZE, true};
    const int64_t len = request->body_len;
    return (struct body_reader){len > 0 ? BODY_DATA : BODY_DONE, false, len};
}

static size_t read_data(struct body_reader *reader, struct bytes input, struct buf *out)
{
    const size_t count = (size_t)MIN((int64_t)input.len, reader->left);
    buf_add(out, input.data, count);
    reader->left -= (int64_t)count;
    if (reader->left == 0)
        reader->state = reader->is_chunked ? BODY_CHUNK_END : BODY_DONE;
    return count;
}

/* A line is a size where one is due, and otherwise empty. Returns 0 until it is all there. */
static size_t read_chunk_line(struct body_reader *reader, struct bytes input)
{
    enum { SIZE_DIGITS_MAX = 12 };
    const bool wants_size = reader->state == BODY_CHUNK_SIZE;
    char digits[SIZE_DIGITS_MAX + 1] = "";
    size_t len = 0;
    for (;
         wants_size && len < MIN(input.len, SIZE_DIGITS_MAX) && isxdigit((uint8_t)input.data[len]);
         len++)
        digits[len] = input.data[len];
    if (input.len < len + 2)
        return 0;
    if (memcmp(input.data + len, "\r\n", 2) != 0 || (wants_size && len == 0)) {
        reader->state = BODY_BROKEN;
        return 0;
    }
    reader->left = strtoll(digits, NULL, 16);
    if (wants_size)
        reader->state = reader->left > 0 ? BODY_DATA : BODY_TRAILERS;
    else
        reader->state = BODY_CHUNK_SIZE;
    return len + 2;
}

static bool keep_trailer(struct body_reader *reader, char *line)
{
    static const char *const checksums[] = {"content-digest", "repr-digest", "content-md5",
                                            "x-amz-trailer-signature"};
    static const char aws_prefix[] = "x-amz-checksum-";
    const size_t len = strlen(reader->trailers);
    const size_t room = sizeof reader->trailers - len;
    struct pair trailer;
    return header_parse(line, &trailer) &&
           (header_is_among(trailer.name, NAMES(checksums)) ||
            strncasecmp(trailer.name, aws_prefix, strlen(aws_prefix)) == 0) &&
           (size_t)snprintf(reader->trailers + len, room, "%s: %s\n", trailer.name, trailer.value) <
               room;
}

/* Returns 0 until the line is all there. An empty one ends the body. */
static size_t read_trailer(struct body_reader *reader, struct bytes input)
{
    char line[sizeof reader->trailers] = "";
    const char *end = memmem(input.data, MIN(input.len, sizeof line), "\r\n", 2);
    if (!end && input.len < sizeof line)
        return 0;
    const size_t len = end ? (size_t)(end - input.data) : 0;
    memcpy(line, input.data, len);
    if (!end || (len > 0 && (strlen(line) != len || !keep_trailer(reader, line)))) {
        reader->state = BODY_BROKEN;
        return 0;
    }
    if (len == 0)
        reader->state = BODY_DONE;
    return len + 2;
}

size_t body_read(struct body_reader *reader, struct bytes input, struct buf *out)
{
    size_t used = 0;
    while (used < input.len && reader->state != BODY_DONE && reader->state != BODY_BROKEN) {
        const struct bytes rest = {input.data + used, input.len - used};
        const size_t count = reader->state == BODY_DATA       ? read_data(reader, rest, out)
                             : reader->state == BODY_TRAILERS ? read_trailer(reader, rest)
                                                              : read_chunk_line(reader, rest);
        if (count == 0)
            break;
        used += count;
    }
    return used;
}
