/* The handshake of a WebSocket. libcurl cannot hand over a connection on which it has made a
 * request, so it only connects, and the request and its response are dealt with here. */
#include <poll.h>
#include <string.h>

#include "core/base/clock.h"
#include "helper/egress/transfer.h"

enum { LINE_LEN_MAX = 128 * 1024 };

static void add_request(const struct http_request *request, struct buf *out)
{
    AUTO_POOL struct pool pool = {0};
    buf_printf(out, "GET %s%s%s HTTP/1.1\r\nHost: %s\r\n", request->path, request->query ? "?" : "",
               request->query ?: "", origin_text(&pool, &request->origin));
    buf_add_text(out, WEBSOCKET_HEADERS);
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct pair *header = &request->headers.items[i];
        /* With none agreed on, no message is compressed, and each can be checked. */
        if (!header_is_among(header->name,
                             NAMES(((const char *const[]){"sec-websocket-extensions"}))))
            buf_printf(out, "%s: %s\r\n", header->name, header->value);
    }
    buf_add_text(out, "\r\n");
}

static bool await_server(struct http_transfer *transfer, short events)
{
    struct pollfd watched[] = {{upstream_socket(transfer->upstream), events},
                               {transfer->client->fd, POLLRDHUP}};
    (void)poll(watched, LEN(watched), poll_timeout_until(transfer->deadline_ms));
    return watched[1].revents ? transfer_lose_client(transfer) : transfer_is_in_time(transfer);
}

static bool lose_server(const struct http_transfer *transfer)
{
    return fail_upstream(transfer->event, "%.100s closed the connection before its response ended",
                         transfer->event->host);
}

static bool send_request(struct http_transfer *transfer)
{
    AUTO_BUF struct buf text = {0};
    add_request(transfer->request, &text);
    for (struct bytes rest = buf_bytes(&text); rest.len > 0;) {
        const enum arrival arrival = upstream_send(transfer->upstream, &rest);
        if (arrival == GONE)
            return lose_server(transfer);
        if (arrival == NOT_YET && !await_server(transfer, POLLOUT))
            return false;
    }
    return true;
}

/* NOT_YET if the transfer has ended. */
static enum arrival receive(struct http_transfer *transfer, struct buf *input)
{
    enum arrival arrival;
    while ((arrival = upstream_receive(transfer->upstream, input)) == NOT_YET &&
           await_server(transfer, POLLIN))
        continue;
    return arrival;
}

static bool read_head(struct http_transfer *transfer, struct buf *input)
{
    while (!transfer->has_answered) {
        const char *end = memchr(buf_text(input), '\n', input->len);
        if (!end && input->len > LINE_LEN_MAX)
            return fail_upstream(transfer->event, "the response's head or framing is malformed");
        if (!end && receive(transfer, input) != ARRIVED)
            return lose_server(transfer);
        const size_t len = end ? (size_t)(end - input->data) + 1 : 0;
        if (end && !transfer_take_line(transfer, (struct bytes){input->data, len}))
            return false;
        buf_drop_front(input, len);
    }
    return true;
}

/* Of a response that declines the upgrade, and says why. */
static bool read_body(struct http_transfer *transfer, struct buf *input)
{
    const struct http_reply *reply = &transfer->reply;
    const bool lasts_until_close = reply->body_len < 0 && !reply->came_chunked;
    const struct http_request framing = {.body_len =
                                             lasts_until_close ? INT64_MAX : reply->body_len,
                                         .is_chunked = reply->came_chunked};
    struct body_reader reader = body_reader_start(&framing);
    while (reply_has_body(reply)) {
        AUTO_BUF struct buf content = {0};
        buf_drop_front(input, body_read(&reader, buf_bytes(input), &content));
        if (reader.state == BODY_BROKEN)
            return fail_upstream(transfer->event, "the response's head or framing is malformed");
        if (!transfer_take_body(transfer, buf_bytes(&content)))
            return false;
        if (reader.state == BODY_DONE)
            break;
        const enum arrival arrival = receive(transfer, input);
        if (arrival != ARRIVED)
            return (arrival == GONE && lasts_until_close) || lose_server(transfer);
    }
    return true;
}

bool upgrade_run(void *context)
{
    struct http_transfer *transfer = context;
    AUTO_BUF struct buf input = {0};
    if (!send_request(transfer) || !read_head(transfer, &input))
        return false;
    return transfer->reply.status == HTTP_SWITCHING_PROTOCOLS
               ? websocket_relay(transfer, buf_bytes(&input))
               : read_body(transfer, &input);
}
