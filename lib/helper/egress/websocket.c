/* An open WebSocket. What the program sends is held to the rules for a request's body, and what the
 * server sends to those for a response's. Each side is read only once the other has taken all that
 * waits for it, so memory is bounded and neither direction blocks the other. */
#include <poll.h>

#include "core/base/clock.h"
#include "helper/egress/data_loss.h"
#include "helper/egress/reframer.h"
#include "helper/egress/transfer.h"

/* The search of one message for a credential. */
struct message_search {
    struct reflection_search search;
    struct buf held;
    int64_t passed;
};

struct websocket {
    struct http_transfer *transfer;
    struct reframer up;
    struct reframer down;
    struct bytes to_server; /* what is left of `up.output` */
    struct bytes to_client; /* and of `down.output` */
    struct message_search message;
    struct redactor all_messages; /* for a credential that is split among several */
    bool has_spent_tokens;
};

static void message_search_free(struct message_search *message)
{
    reflection_search_free(&message->search);
    buf_free(&message->held);
    *message = (struct message_search){0};
}

static void websocket_free(struct websocket *websocket)
{
    reframer_free(&websocket->up);
    reframer_free(&websocket->down);
    message_search_free(&websocket->message);
    redactor_free(&websocket->all_messages);
}

static bool check_from_client(void *context, struct message_part part, struct buf *out)
{
    struct http_transfer *transfer = ((struct websocket *)context)->transfer;
    AUTO_SECRET_FILTER struct secret_filter of_control = {transfer->filter.table,
                                                          transfer->filter.action};
    struct secret_filter *filter = part.is_control ? &of_control : &transfer->filter;
    if (!part.is_control && part.is_first && !token_meter_has_room(&transfer->meter))
        return false;
    if (!part.is_control)
        token_meter_send(&transfer->meter, part.data.len);
    const bool is_let_out = secret_filter_feed(filter, part.data, out) &&
                            (!part.is_last || secret_filter_end(filter, out));
    data_loss_note(transfer->event, filter->first_kind);
    return is_let_out || data_loss_deny(transfer->event, filter->first_kind);
}

static enum reflection search_part(const struct http_reply *reply, struct message_search *message,
                                   struct message_part part, struct buf *out)
{
    if (part.is_first) {
        message_search_free(message);
        message->search =
            reflection_search_start(reply->secrets, &(struct codings){0}, reply->is_strict);
    }
    buf_add(&message->held, part.data.data, part.data.len);
    enum reflection verdict = reflection_search_feed(&message->search, part.data);
    if (!verdict && part.is_last)
        verdict = reflection_search_end(&message->search);
    if (verdict)
        return verdict;
    const size_t count = (size_t)(reflection_search_cleared(&message->search) - message->passed);
    buf_add(out, buf_text(&message->held), count);
    buf_drop_front(&message->held, count);
    message->passed += (int64_t)count;
    return REFLECTION_NONE;
}

static bool check_from_server(void *context, struct message_part part, struct buf *out)
{
    struct websocket *websocket = context;
    struct http_transfer *transfer = websocket->transfer;
    if (!part.is_control) {
        token_meter_receive(&transfer->meter, part.data);
        if (part.is_last && token_meter_end_message(&transfer->meter))
            websocket->has_spent_tokens = true;
    }
    if (transfer->reply.secrets->count == 0) {
        buf_add(out, part.data.data, part.data.len);
        return true;
    }
    CLEANUP(message_search_free) struct message_search of_control = {0};
    AUTO_BUF struct buf unused = {0};
    if (!part.is_control)
        redactor_feed(&websocket->all_messages, part.data, &unused);
    const enum reflection verdict = search_part(
        &transfer->reply, part.is_control ? &of_control : &websocket->message, part, out);
    return transfer_is_unreflected(transfer,
                                   websocket->all_messages.has_masked ? REFLECTION_FOUND : verdict);
}

static bool take_from_client(struct websocket *websocket)
{
    struct http_transfer *transfer = websocket->transfer;
    struct buf *input = &transfer->client->input;
    buf_resize(&websocket->up.output, 0);
    if (!transfer_charge(transfer, HTTP_REQUEST_BYTES, &transfer->sent, input->len))
        return false;
    const enum reframing outcome = reframer_feed(&websocket->up, buf_bytes(input));
    buf_resize(input, 0);
    websocket->to_server = buf_bytes(&websocket->up.output);
    journal_update(&transfer->entry, transfer->event);
    return outcome == REFRAMING_GOES_ON ||
           deny_malformed(transfer->event, "a WebSocket frame of the program's is malformed");
}

static bool take_from_server(struct websocket *websocket, struct bytes data)
{
    struct http_transfer *transfer = websocket->transfer;
    buf_resize(&websocket->down.output, 0);
    if (!transfer_charge(transfer, HTTP_RESPONSE_BYTES, &transfer->received, data.len))
        return false;
    websocket->has_spent_tokens = false;
    const enum reframing outcome = reframer_feed(&websocket->down, data);
    websocket->to_client = buf_bytes(&websocket->down.output);
    journal_update(&transfer->entry, transfer->event);
    if (outcome != REFRAMING_GOES_ON)
        return fail_upstream(transfer->event, "a WebSocket frame of the server's is malformed");
    /* The program may have asked for many more replies already. */
    return !websocket->has_spent_tokens || token_meter_has_room(&transfer->meter);
}

/* Each of these two does one thing for its direction. GONE ends the WebSocket. */
static enum arrival move_up(struct websocket *websocket)
{
    struct http_transfer *transfer = websocket->transfer;
    if (websocket->to_server.len > 0) {
        const enum arrival arrival = upstream_send(transfer->upstream, &websocket->to_server);
        if (arrival == GONE) /* the server's last frames are still to be read */
            websocket->to_server.len = 0;
        return arrival == NOT_YET ? NOT_YET : ARRIVED;
    }
    const enum arrival arrival =
        transfer->client->input.len > 0 ? ARRIVED : client_read(transfer->client, 0);
    return arrival != ARRIVED || take_from_client(websocket) ? arrival : GONE;
}

static enum arrival move_down(struct websocket *websocket)
{
    struct http_transfer *transfer = websocket->transfer;
    if (websocket->to_client.len > 0)
        return client_send(transfer->client, &websocket->to_client);
    AUTO_BUF struct buf input = {0};
    const enum arrival arrival = upstream_receive(transfer->upstream, &input);
    return arrival != ARRIVED || take_from_server(websocket, buf_bytes(&input)) ? arrival : GONE;
}

static struct pollfd watch(int fd, bool wants_input, bool has_output)
{
    const short events = (short)((wants_input ? POLLIN : 0) | (has_output ? POLLOUT : 0));
    return (struct pollfd){events ? fd : -1, events};
}

static void relay(struct websocket *websocket)
{
    const struct http_transfer *transfer = websocket->transfer;
    while (transfer_is_in_time(transfer)) {
        const enum arrival up = move_up(websocket);
        const enum arrival down = up == GONE ? GONE : move_down(websocket);
        if (down == GONE)
            return;
        const bool has_for_server = websocket->to_server.len > 0;
        const bool has_for_client = websocket->to_client.len > 0;
        struct pollfd watched[] = {
            watch(transfer->client->fd, !has_for_server, has_for_client),
            watch(upstream_socket(transfer->upstream), !has_for_client, has_for_server)};
        if (up == NOT_YET && down == NOT_YET)
            (void)poll(watched, LEN(watched), poll_timeout_until(transfer->deadline_ms));
    }
}

bool websocket_relay(struct http_transfer *transfer, struct bytes first)
{
    CLEANUP(websocket_free) struct websocket websocket = {transfer};
    websocket.up = (struct reframer){true, check_from_client, &websocket};
    websocket.down = (struct reframer){false, check_from_server, &websocket};
    websocket.all_messages.literals = transfer->reply.secrets;
    if (!transfer_flush(transfer))
        return false;
    if (take_from_server(&websocket, first))
        relay(&websocket);

    /* The rest goes once the request is on record. */
    const struct egress_event *event = transfer->event;
    struct buf *rest = &websocket.down.output;
    buf_drop_front(rest, rest->len - websocket.to_client.len);
    if (event_has_ended(event))
        reframer_add_close(&websocket.down,
                           event->is_allowed ? WSLAY_CODE_INTERNAL_SERVER_ERROR
                                             : WSLAY_CODE_POLICY_VIOLATION,
                           event->detail);
    buf_add(&transfer->reply.output, buf_text(rest), rest->len);
    return !event_has_ended(event);
}
