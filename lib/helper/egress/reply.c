#include "helper/egress/reply.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

enum { REPLY_HEAD_MAX = 128 * 1024, STATUS_AT = sizeof "HTTP/1.1" };

void reply_free(struct http_reply *reply)
{
    reflection_search_free(&reply->search);
    buf_free(&reply->etag);
    buf_free(&reply->held);
    buf_free(&reply->head);
    buf_free(&reply->output);
}

static bool take_status(struct http_reply *reply, const char *line)
{
    if (!starts_with(line, "HTTP/1.") || strlen(line) < STATUS_AT ||
        strspn(line + STATUS_AT, "0123456789") != 3 || line[STATUS_AT] == '0' || strchr(line, '\r'))
        return false;
    reply->status = (int)strtol(line + STATUS_AT, NULL, 10);
    reply->body_len = -1;
    buf_printf(&reply->head, "HTTP/1.1 %s\r\n", line + STATUS_AT);
    return true;
}

static bool is_accepted(const struct http_request *request, const char *coding)
{
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct pair *header = &request->headers.items[i];
        if (header_is_among(header->name, NAMES(((const char *const[]){"accept-encoding"}))) &&
            (strcasestr(header->value, coding) || strchr(header->value, '*')))
            return true;
    }
    return false;
}

/* A name that the program did not ask for is a label that was stored with an object, as "utf-8". */
static void take_codings(struct http_reply *reply, char *list)
{
    struct codings *codings = &reply->codings;
    for (const char *name; (name = strsep(&list, ", \t"));) {
        enum coding coding;
        if (!coding_parse(name, &coding))
            reply->has_unknown_coding |=
                *name && strcasecmp(name, "identity") != 0 && is_accepted(reply->request, name);
        else if (codings->count < CODINGS_MAX)
            codings->items[codings->count++] = coding;
        else
            reply->has_unknown_coding = true;
    }
}

/* "bytes FIRST-LAST/TOTAL" */
static struct content_range content_range_parse(char *text)
{
    const char *unit = strsep(&text, " ");
    const char *first = strsep(&text, "-");
    const char *last = strsep(&text, "/");
    if (!text || strcasecmp(unit, "bytes") != 0)
        return (struct content_range){0};
    const struct content_range range = {true, content_length_parse(first),
                                        content_length_parse(last),
                                        MAX(content_length_parse(text), 0)};
    return range.first >= 0 && range.last >= range.first ? range : (struct content_range){0};
}

static enum reply_media media_of(const char *type)
{
    if (strcasestr(type, "text/event-stream"))
        return MEDIA_EVENTS;
    return strcasestr(type, "json") ? MEDIA_JSON : MEDIA_OTHER;
}

static bool take_header(struct http_reply *reply, char *line)
{
    struct pair header;
    if (!header_parse(line, &header))
        return false;
    if (strcasecmp(header.name, "content-length") == 0) {
        const int64_t earlier = reply->body_len;
        reply->body_len = content_length_parse(header.value);
        return reply->body_len >= 0 && (earlier < 0 || earlier == reply->body_len);
    }
    if (strcasecmp(header.name, "transfer-encoding") == 0) {
        reply->came_chunked = true;
        return strcasecmp(header.value, "chunked") == 0;
    }
    if (!header_is_hop_by_hop(header.name))
        buf_printf(&reply->head, "%s: %s\r\n", header.name, header.value);
    char *value = line + (header.value - line);
    if (strcasecmp(header.name, "content-encoding") == 0)
        take_codings(reply, value);
    else if (strcasecmp(header.name, "content-range") == 0)
        reply->range = content_range_parse(value);
    else if (strcasecmp(header.name, "content-type") == 0)
        reply->media = media_of(value);
    else if (strcasecmp(header.name, "etag") == 0)
        buf_add_text(&reply->etag, value);
    return true;
}

enum reply_step reply_take_line(struct http_reply *reply, struct bytes line)
{
    AUTO_BUF struct buf text = {0};
    while (line.len > 0 && (line.data[line.len - 1] == '\n' || line.data[line.len - 1] == '\r'))
        line.len--;
    buf_add(&text, line.data, line.len);
    if (reply->head.len + line.len > REPLY_HEAD_MAX || strcspn(buf_text(&text), "\n") != text.len)
        return REPLY_BROKEN;
    if (reply->head.len == 0)
        return take_status(reply, buf_text(&text)) ? REPLY_GOES_ON : REPLY_BROKEN;
    if (text.len > 0)
        return take_header(reply, text.data) ? REPLY_GOES_ON : REPLY_BROKEN;

    if (reply->status == HTTP_SWITCHING_PROTOCOLS && reply->request->is_websocket) {
        reply->body_len = -1;
        return REPLY_HEAD_IS_WHOLE;
    }
    if (reply->status < HTTP_OK) {
        reply_free(reply);
        *reply = (struct http_reply){reply->request, reply->secrets, reply->is_strict};
        return REPLY_GOES_ON;
    }
    if (reply->came_chunked && reply->body_len >= 0)
        return REPLY_BROKEN;
    return REPLY_HEAD_IS_WHOLE;
}

bool reply_has_body(const struct http_reply *reply)
{
    return reply->status >= HTTP_OK && reply->status != HTTP_NO_CONTENT &&
           reply->status != HTTP_NOT_MODIFIED && strcmp(reply->request->method, "HEAD") != 0;
}

bool reply_is_part(const struct http_reply *reply)
{
    const struct content_range *range = &reply->range;
    if (range->is_known)
        return range->first > 0 || range->last + 1 != range->total;
    return reply->status == HTTP_PARTIAL_CONTENT;
}

enum reflection reply_begin_search(struct http_reply *reply)
{
    /* Only what has the start of a compressed stream can be decoded. */
    const bool has_start =
        !reply_is_part(reply) || (reply->range.is_known && reply->range.first == 0);
    reply->search = reflection_search_start(
        reply->secrets, has_start ? &reply->codings : &(struct codings){0}, reply->is_strict);
    return reply->is_strict && reply->has_unknown_coding && reply_has_body(reply)
               ? REFLECTION_UNKNOWABLE
               : REFLECTION_NONE;
}

bool reply_add_head(struct http_reply *reply)
{
    struct buf *out = &reply->output;
    reply->is_chunked =
        reply_has_body(reply) && reply->body_len < 0 && !reply->request->is_http_1_0;
    reply->ends_connection |= reply->request->wants_close || reply->request->is_websocket;
    const bool has_masked = redact(reply->secrets, buf_bytes(&reply->head), out);
    if (reply->body_len >= 0)
        buf_printf(out, "Content-Length: %" PRId64 "\r\n", reply->body_len);
    if (reply->is_chunked)
        buf_add_text(out, "Transfer-Encoding: chunked\r\n");
    if (reply->status == HTTP_SWITCHING_PROTOCOLS)
        buf_add_text(out, WEBSOCKET_HEADERS);
    else if (reply->ends_connection)
        buf_add_text(out, "Connection: close\r\n");
    buf_add_text(out, "\r\n");
    return has_masked;
}

static void add_framed(struct http_reply *reply, struct bytes data)
{
    if (data.len > 0 && reply->is_chunked)
        buf_printf(&reply->output, "%zx\r\n", data.len);
    buf_add(&reply->output, data.data, data.len);
    if (data.len > 0 && reply->is_chunked)
        buf_add_text(&reply->output, "\r\n");
}

static void pass_cleared(struct http_reply *reply)
{
    const size_t count = (size_t)(reflection_search_cleared(&reply->search) - reply->passed);
    add_framed(reply, (struct bytes){buf_text(&reply->held), count});
    buf_drop_front(&reply->held, count);
    reply->passed += (int64_t)count;
}

enum reflection reply_add_body(struct http_reply *reply, struct bytes data)
{
    if (reply->secrets->count == 0) {
        add_framed(reply, data);
        return REFLECTION_NONE;
    }
    buf_add(&reply->held, data.data, data.len);
    const enum reflection verdict = reflection_search_feed(&reply->search, data);
    if (!verdict)
        pass_cleared(reply);
    return verdict;
}

enum reflection reply_add_end(struct http_reply *reply)
{
    const enum reflection verdict = reflection_search_end(&reply->search);
    if (verdict)
        return verdict;
    pass_cleared(reply);
    if (reply->is_chunked)
        buf_add_text(&reply->output, "0\r\n\r\n");
    return REFLECTION_NONE;
}
