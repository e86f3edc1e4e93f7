#include "egress/reply.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { REPLY_HEAD_MAX = 128 * 1024, STATUS_AT = sizeof "HTTP/1.1" };

void reply_free(struct reply *reply)
{
    redactor_free(&reply->redactor);
    buf_free(&reply->head);
    buf_free(&reply->output);
}

static bool take_status(struct reply *reply, const char *line)
{
    if (!starts_with(line, "HTTP/1.") || strlen(line) < STATUS_AT ||
        strspn(line + STATUS_AT, "0123456789") != 3 || line[STATUS_AT] == '0' || strchr(line, '\r'))
        return false;
    reply->status = (int)strtol(line + STATUS_AT, NULL, 10);
    reply->body_len = -1;
    reply->is_decoded = reply->is_chunked = false;
    buf_printf(&reply->head, "HTTP/1.1 %s\r\n", line + STATUS_AT);
    return true;
}

static bool take_header(struct reply *reply, char *line)
{
    static const char *const decodable[] = {"identity", "gzip", "x-gzip", "deflate", "br", "zstd"};
    struct pair header;
    if (!header_parse(line, &header))
        return false;
    if (strcasecmp(header.name, "content-length") == 0) {
        const int64_t earlier = reply->body_len;
        reply->body_len = content_length_parse(header.value);
        return reply->body_len >= 0 && (earlier < 0 || earlier == reply->body_len);
    }
    if (strcasecmp(header.name, "transfer-encoding") == 0) {
        reply->is_chunked = true;
        return strcasecmp(header.value, "chunked") == 0;
    }
    if (strcasecmp(header.name, "content-encoding") == 0 && reply->redactor.literals->count > 0) {
        reply->is_decoded = true;
        return header_is_among(header.value, NAMES(decodable));
    }
    if (!header_is_hop_by_hop(header.name))
        buf_printf(&reply->head, "%s: %s\r\n", header.name, header.value);
    return true;
}

enum reply_step reply_take_line(struct reply *reply, struct bytes line)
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

    if (reply->status < HTTP_OK) {
        buf_resize(&reply->head, 0);
        return REPLY_GOES_ON;
    }
    if (reply->is_chunked && reply->body_len >= 0)
        return REPLY_BROKEN;
    if (reply->is_decoded)
        reply->body_len = -1;
    return REPLY_HEAD_IS_WHOLE;
}

bool reply_has_body(const struct reply *reply)
{
    return reply->status != HTTP_NO_CONTENT && reply->status != HTTP_NOT_MODIFIED &&
           strcmp(reply->request->method, "HEAD") != 0;
}

void reply_add_head(struct reply *reply)
{
    struct buf *out = &reply->output;
    reply->is_chunked =
        reply_has_body(reply) && reply->body_len < 0 && !reply->request->is_http_1_0;
    reply->ends_connection |= reply->request->wants_close;
    (void)redact(reply->redactor.literals, buf_bytes(&reply->head), out);
    if (reply->body_len >= 0)
        buf_printf(out, "Content-Length: %" PRId64 "\r\n", reply->body_len);
    if (reply->is_chunked)
        buf_add_text(out, "Transfer-Encoding: chunked\r\n");
    buf_add_text(out, reply->ends_connection ? "Connection: close\r\n\r\n" : "\r\n");
}

static void add_framed(struct reply *reply, struct bytes data)
{
    if (data.len > 0 && reply->is_chunked)
        buf_printf(&reply->output, "%zx\r\n", data.len);
    buf_add(&reply->output, data.data, data.len);
    if (data.len > 0 && reply->is_chunked)
        buf_add_text(&reply->output, "\r\n");
}

void reply_add_body(struct reply *reply, struct bytes data)
{
    AUTO_BUF struct buf masked = {0};
    if (reply->redactor.literals->count > 0) {
        redactor_feed(&reply->redactor, data, &masked);
        data = buf_bytes(&masked);
    }
    add_framed(reply, data);
}

void reply_add_end(struct reply *reply)
{
    AUTO_BUF struct buf masked = {0};
    redactor_end(&reply->redactor, &masked);
    add_framed(reply, buf_bytes(&masked));
    if (reply->is_chunked)
        buf_add_text(&reply->output, "0\r\n\r\n");
}

void reply_add_refusal(const struct egress_event *event, struct buf *out)
{
    AUTO_BUF struct buf body = {0};
    buf_printf(&body, "sbx: %s\n", event->detail);
    /* Many clients show only the status line. */
    buf_printf(out, "HTTP/1.1 %d %s%s\r\n", event->status,
               event->is_allowed ? "sbx could not complete the request" : "Denied by sbx: ",
               event->is_allowed ? "" : event->rule);
    buf_printf(out,
               "Content-Type: text/plain\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
               body.len, strcmp(event->method, "HEAD") == 0 ? "" : buf_text(&body));
}
