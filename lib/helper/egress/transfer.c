#include "helper/egress/transfer.h"

#include <string.h>

#include "core/base/clock.h"
#include "helper/egress/data_loss.h"
#include "helper/egress/decide.h"

enum {
    OUTPUT_BATCH = 128 * 1024,
    AWS_CHUNK_BYTES_MIN = 8 * 1024, /* S3 refuses a smaller chunk, but for the last */
    TICK_MS = 1000,
    DRAIN_MS = 2000,
};

static void transfer_free(struct http_transfer *transfer)
{
    secret_filter_free(&transfer->filter);
    buf_free(&transfer->outgoing);
    reply_free(&transfer->reply);
    token_meter_close(&transfer->meter);
}

bool transfer_is_in_time(const struct http_transfer *transfer)
{
    return steady_ms() < transfer->deadline_ms ||
           account_deny(transfer->account, HTTP_TIMEOUT, transfer->event);
}

/* A model's usage comes last. So that hanging up just before it saves nothing, a response is read
 * on for a moment; but not to its end, since a hang-up is also how a model is told to stop. */
bool transfer_lose_client(struct http_transfer *transfer)
{
    if (!transfer_is_in_time(transfer))
        return false;
    event_end(transfer->event, 0, NULL, "the program left before the response ended");
    if (!transfer->is_draining && token_meter_is_on(&transfer->meter) && transfer->sent > 0 &&
        transfer->body.state == BODY_DONE && !transfer->request->is_websocket) {
        transfer->is_draining = true;
        transfer->deadline_ms = MIN(transfer->deadline_ms, steady_ms() + DRAIN_MS);
    }
    return transfer->is_draining;
}

bool transfer_flush(struct http_transfer *transfer)
{
    struct buf *output = &transfer->reply.output;
    const bool is_written =
        transfer->is_draining ||
        client_write(transfer->client, buf_bytes(output), transfer->deadline_ms);
    buf_resize(output, 0);
    transfer->has_flushed_head = transfer->has_answered;
    return is_written || transfer_lose_client(transfer);
}

bool transfer_charge(struct http_transfer *transfer, enum http_budget budget, int64_t *moved,
                     size_t count)
{
    const int64_t amount = (int64_t)count;
    if (!account_allows_body(transfer->account, budget, *moved + amount, 0, transfer->event) ||
        !account_take_bytes(transfer->account, amount, transfer->event))
        return false;
    *moved += amount;
    transfer->event->bytes += amount;
    journal_update(&transfer->entry, transfer->event);
    return true;
}

/* Moves what has arrived of the body through the checks, and into `outgoing`. */
static bool check_arrivals(struct http_transfer *transfer)
{
    struct buf *input = &transfer->client->input;
    struct secret_filter *filter = &transfer->filter;
    AUTO_BUF struct buf content = {0};
    buf_drop_front(input, body_read(&transfer->body, buf_bytes(input), &content));
    if (transfer->body.state == BODY_BROKEN)
        return deny_malformed(
            transfer->event,
            "the body is not in plain chunks, or has a trailer that is no checksum");
    const bool is_let_out =
        secret_filter_feed(filter, buf_bytes(&content), &transfer->outgoing) &&
        (transfer->body.state != BODY_DONE || secret_filter_end(filter, &transfer->outgoing));
    data_loss_note(transfer->event, filter->first_kind);
    if (!is_let_out)
        return data_loss_deny(transfer->event, filter->first_kind);
    token_meter_send(&transfer->meter, content.len);
    return transfer_charge(transfer, HTTP_REQUEST_BYTES, &transfer->sent, content.len);
}

static size_t give_body(char *room, size_t size, size_t count, void *context)
{
    struct http_transfer *transfer = context;
    struct buf *outgoing = &transfer->outgoing;
    const size_t len_min = transfer->request->is_aws_chunked ? AWS_CHUNK_BYTES_MIN : 1;
    while (outgoing->len < len_min && transfer->body.state != BODY_DONE) {
        if (!transfer_is_in_time(transfer) || !check_arrivals(transfer))
            return CURL_READFUNC_ABORT;
        if (outgoing->len >= len_min || transfer->body.state == BODY_DONE)
            break;
        const enum arrival arrival = client_read(transfer->client, 0);
        transfer->awaits_client = arrival == NOT_YET;
        if (arrival == NOT_YET)
            return CURL_READFUNC_PAUSE;
        if (arrival == GONE && !transfer_lose_client(transfer))
            return CURL_READFUNC_ABORT;
    }
    const size_t len = MIN(outgoing->len, size * count);
    memcpy(room, buf_text(outgoing), len);
    buf_drop_front(outgoing, len);
    return len;
}

static int give_trailers(struct curl_slist **list, void *context)
{
    struct http_transfer *transfer = context;
    char *lines = transfer->body.trailers;
    if (!account_take_bytes(transfer->account, (int64_t)strlen(lines), transfer->event) ||
        !data_loss_check_trailers(&transfer->account->proxy->setup.data_loss, lines,
                                  transfer->event))
        return CURL_TRAILERFUNC_ABORT;
    for (const char *line; (line = strsep(&lines, "\n")) && *line;) {
        struct curl_slist *longer = libcurl.slist_append(*list, line);
        if (!longer)
            return CURL_TRAILERFUNC_ABORT;
        *list = longer;
    }
    return CURL_TRAILERFUNC_OK;
}

/* False if `verdict` ends the transfer. Unless the head has left, the program is told why. */
bool transfer_is_unreflected(struct http_transfer *transfer, enum reflection verdict)
{
    struct egress_event *event = transfer->event;
    if (verdict == REFLECTION_NONE)
        return true;
    buf_resize(&transfer->reply.output, 0);
    if (event_has_ended(event))
        return false;
    transfer->has_answered = transfer->has_flushed_head;
    event->status = transfer->has_answered ? event->status : 0;
    SET_TEXT(event->field, "credentials");
    return deny(event, "reflection", "the response to %s %.100s%.120s %s", event->method,
                event->host, event->path,
                verdict == REFLECTION_FOUND
                    ? "holds a credential of this run, which the program may not have"
                    : "cannot be searched for this run's credentials; ask for it whole, and "
                      "uncompressed or in gzip");
}

static void note_address(const struct http_transfer *transfer)
{
    const struct upstream *upstream = transfer->upstream;
    const char *text = NULL;
    struct in6_addr address;
    if (!upstream->route.proxy_url &&
        libcurl.easy_getinfo(upstream->main.easy, CURLINFO_PRIMARY_IP, &text) == CURLE_OK && text &&
        ip_parse(text, &address))
        SET_TEXT(transfer->event->address, ip_format_bare(&address).text);
}

static bool answer(struct http_transfer *transfer)
{
    struct http_reply *reply = &transfer->reply;
    const int64_t len = reply_has_body(reply) ? MAX(reply->body_len, 0) : 0;
    note_address(transfer);
    token_meter_begin_reply(&transfer->meter, reply);
    if (!account_allows_body(transfer->account, HTTP_RESPONSE_BYTES, len, len, transfer->event))
        return false;
    if (!transfer_is_unreflected(transfer, reply_begin_search(reply)) ||
        !transfer_is_unreflected(transfer, range_check(transfer)))
        return false;
    transfer->event->status = reply->status;
    transfer->has_answered = true;
    reply->ends_connection = transfer->body.state != BODY_DONE;
    transfer->event->has_masked_head = reply_add_head(reply);
    journal_update(&transfer->entry, transfer->event);
    return true;
}

bool transfer_take_line(void *context, struct bytes line)
{
    struct http_transfer *transfer = context;
    if (!account_take_bytes(transfer->account, (int64_t)line.len, transfer->event))
        return false;
    if (transfer->has_answered) /* a trailer */
        return true;
    const enum reply_step step = reply_take_line(&transfer->reply, line);
    if (step == REPLY_BROKEN)
        return fail_upstream(transfer->event, "the response's head or framing is malformed");
    return step == REPLY_GOES_ON || answer(transfer);
}

/* Whether the program would take the output so far for the whole response. */
static bool looks_complete(const struct http_transfer *transfer)
{
    return transfer->has_answered &&
           (!reply_has_body(&transfer->reply) || transfer->received == transfer->reply.body_len);
}

bool transfer_take_body(void *context, struct bytes data)
{
    struct http_transfer *transfer = context;
    token_meter_receive(&transfer->meter, data);
    if (!transfer->has_answered || !transfer_is_in_time(transfer) ||
        !transfer_charge(transfer, HTTP_RESPONSE_BYTES, &transfer->received, data.len) ||
        !transfer_is_unreflected(transfer, reply_add_body(&transfer->reply, data)))
        return false;
    const bool is_due = transfer->reply.output.len >= OUTPUT_BATCH && !looks_complete(transfer);
    return !is_due || transfer_flush(transfer);
}

/* Sleeps until either side has something. */
static bool await_activity(struct http_transfer *transfer)
{
    struct curl_waitfd client = {transfer->client->fd, CURL_WAIT_POLLIN};
    const int timeout_ms = poll_timeout_until(MIN(transfer->deadline_ms, steady_ms() + TICK_MS));
    int ready = 0;
    if (libcurl.multi_wait(transfer->upstream->main.multi, &client, transfer->awaits_client,
                           timeout_ms, &ready) != CURLM_OK)
        return fail_upstream(transfer->event, "libcurl cannot wait");
    if (ready > 0)
        transfer->active_ms = steady_ms();
    if (steady_ms() - transfer->active_ms >= TICK_MS && client_has_left(transfer->client))
        return transfer_lose_client(transfer);
    if (client.revents) {
        transfer->awaits_client = false;
        if (libcurl.easy_pause(transfer->upstream->main.easy, CURLPAUSE_CONT) != CURLE_OK)
            return fail_upstream(transfer->event, "libcurl cannot go on sending");
    }
    return transfer_is_in_time(transfer);
}

/* So that a credential in it is answered with a denial, rather than with a cut connection. */
static bool is_held_whole(const struct http_transfer *transfer)
{
    const struct http_reply *reply = &transfer->reply;
    return reply->secrets->count > 0 && transfer->has_answered && reply->body_len >= 0 &&
           reply->body_len <= OUTPUT_BATCH && reply->media != MEDIA_EVENTS;
}

static bool flush_and_wait(void *context)
{
    struct http_transfer *transfer = context;
    transfer->has_ended_early = looks_complete(transfer);
    if (transfer->has_ended_early)
        return false;
    return (is_held_whole(transfer) || transfer_flush(transfer)) && await_activity(transfer);
}

/* Under any grant, and at any port. */
static bool sends_credential_to(const struct proxy_server *proxy, const struct host *host)
{
    const struct egress_grants *grants = &proxy->setup.grants;
    for (size_t i = 0; i < grants->count; i++)
        if (grants->items[i].credential.value && grant_names_host(&grants->items[i], host))
            return true;
    return false;
}

static bool await_tokens(struct http_transfer *transfer)
{
    enum token_turn turn;
    while ((turn = token_meter_admit(&transfer->meter, transfer->request, TICK_MS)) ==
           TOKENS_NOT_YET)
        if (!transfer_is_in_time(transfer) || client_has_left(transfer->client))
            return transfer_lose_client(transfer);
    return turn == TOKENS_GRANTED;
}

static bool exchange(struct http_transfer *transfer)
{
    const struct http_request *request = transfer->request;
    const struct upstream_handlers handlers = {transfer,
                                               flush_and_wait,
                                               transfer_take_line,
                                               transfer_take_body,
                                               give_body,
                                               give_trailers,
                                               request->is_websocket ? upgrade_run : NULL};
    struct upstream *upstream = transfer->upstream;
    struct egress_event *event = transfer->event;
    journal_update(&transfer->entry, event);
    if (!await_tokens(transfer) || !upstream_open(upstream, transfer->account, request, event))
        return false;
    if (upstream->route.count > 0)
        SET_TEXT(event->address, ip_format_bare(upstream->route.addresses).text);
    journal_update(&transfer->entry, event);
    if (request->expects_continue)
        buf_add_text(&transfer->reply.output, "HTTP/1.1 100 Continue\r\n\r\n");
    if (!transfer_flush(transfer))
        return false;
    transfer->active_ms = steady_ms();
    if (!upstream_run(upstream, &upstream->main, request, &handlers, event) &&
        !transfer->has_ended_early)
        return false;
    if (!transfer->has_answered)
        return fail_upstream(event, "the response from %.100s has no whole head", event->host);
    return transfer_is_unreflected(transfer, reply_add_end(&transfer->reply));
}

bool transfer_forward(struct client *client, struct upstream *upstream, struct account *account,
                      const struct http_request *request, struct egress_event *event)
{
    const struct proxy_server *proxy = account->proxy;
    const int64_t timeout_ms = account->grant->http.budgets[HTTP_TIMEOUT];
    CLEANUP(transfer_free)
    struct http_transfer transfer = {client, upstream, account, request, event};
    transfer.deadline_ms = timeout_ms ? steady_ms() + timeout_ms : INT64_MAX;
    transfer.body = body_reader_start(request);
    transfer.filter =
        (struct secret_filter){&proxy->setup.data_loss.table, proxy->setup.data_loss.requests};
    transfer.reply = (struct http_reply){request, &proxy->secrets,
                                         sends_credential_to(proxy, &request->origin.host)};
    transfer.meter = (struct token_meter){account, event};
    const bool is_done = exchange(&transfer);
    token_meter_close(&transfer.meter);

    /* The end of the response still waits, so the record comes before the program can act on it. */
    journal_report(&transfer.entry, event);
    if (!is_done && !transfer.has_answered && event->status) {
        client_refuse(client, event, CLIENT_IDLE_MS);
        return false;
    }
    client->is_cut = !transfer_flush(&transfer) || !is_done || transfer.is_draining;
    return !client->is_cut && !transfer.reply.ends_connection;
}
