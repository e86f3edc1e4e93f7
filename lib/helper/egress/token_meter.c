#include "helper/egress/token_meter.h"

#include <pthread.h>
#include <time.h>

/* The longest reply, and the longest prompt, that today's models allow. */
enum { REPLY_TOKENS_MAX = 128 * 1024, PROMPT_TOKENS_MAX = 1024 * 1024 };
enum { HTTP_SERVER_ERROR = 500, HTTP_OVERLOADED = 529 };

/* For the tokens of every account. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_ended = PTHREAD_COND_INITIALIZER;

static int64_t limit_of(const struct token_meter *meter)
{
    return meter->account->grant->http.budgets[HTTP_TOKENS];
}

bool token_meter_is_on(const struct token_meter *meter)
{
    return limit_of(meter) > 0;
}

static bool must_wait(const struct token_meter *meter)
{
    const struct account *account = meter->account;
    return account->reserved_tokens > 0 &&
           account->tokens + account->reserved_tokens >= limit_of(meter);
}

static void await_an_end(int timeout_ms)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    const int64_t nanoseconds = until.tv_nsec + INT64_C(1000000) * timeout_ms;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    (void)pthread_cond_clockwait(&has_ended, &lock, CLOCK_MONOTONIC, &until);
}

bool token_meter_has_room(const struct token_meter *meter)
{
    return !token_meter_is_on(meter) || meter->account->tokens < limit_of(meter) ||
           account_deny(meter->account, HTTP_TOKENS, meter->event);
}

enum token_turn token_meter_admit(struct token_meter *meter, const struct http_request *request,
                                  int timeout_ms)
{
    if (!token_meter_is_on(meter))
        return TOKENS_GRANTED;
    pthread_mutex_lock(&lock);
    if (must_wait(meter))
        await_an_end(timeout_ms);
    enum token_turn turn = TOKENS_NOT_YET;
    if (!must_wait(meter))
        turn = token_meter_has_room(meter) ? TOKENS_GRANTED : TOKENS_DENIED;
    /* A WebSocket may stay for the whole run, and is checked at each message instead. */
    if (turn == TOKENS_GRANTED && !request->is_websocket) {
        meter->reserved = REPLY_TOKENS_MAX +
                          (request->is_chunked ? PROMPT_TOKENS_MAX : MAX(request->body_len, 0));
        meter->account->reserved_tokens += meter->reserved;
    }
    pthread_mutex_unlock(&lock);
    return turn;
}

static void recount(struct token_meter *meter)
{
    struct egress_event *event = meter->event;
    const int64_t reported = usage_scan_tokens(&meter->scan);
    const int64_t known = meter->settled + reported;
    const int64_t estimate = (reported ? 0 : meter->sent) + meter->scan.text_len;
    const int64_t tokens = MAX(known + estimate, meter->has_reply);
    meter->account->tokens += tokens - event->tokens;
    event->tokens = tokens;
    event->estimated_tokens = tokens - known;
}

void token_meter_send(struct token_meter *meter, size_t len)
{
    if (!token_meter_is_on(meter))
        return;
    meter->sent += (int64_t)len;
    recount(meter);
}

/* The server says that no model saw the request. Clients send such a one again, several times. */
static bool is_turned_away(int status)
{
    return (status >= HTTP_BAD_REQUEST && status < HTTP_SERVER_ERROR) ||
           status == HTTP_UNAVAILABLE || status == HTTP_OVERLOADED;
}

void token_meter_begin_reply(struct token_meter *meter, const struct http_reply *reply)
{
    if (!token_meter_is_on(meter))
        return;
    meter->has_reply = true;
    meter->sent = is_turned_away(reply->status) ? 0 : meter->sent;
    if (reply->status != HTTP_SWITCHING_PROTOCOLS) {
        meter->scan.has_events = reply->media == MEDIA_EVENTS;
        meter->is_opaque = reply->media == MEDIA_OTHER || reply->has_unknown_coding;
        meter->coding_count = reply->codings.count;
    }
    for (size_t i = 0; i < meter->coding_count; i++)
        meter->decompressors[i].coding = reply->codings.items[meter->coding_count - 1 - i];
    recount(meter);
}

/* False if it cannot be decoded. */
static bool decode(struct token_meter *meter, size_t layer, struct bytes data)
{
    if (layer == meter->coding_count) {
        if (meter->is_opaque)
            meter->scan.text_len += (int64_t)data.len;
        else
            usage_scan_feed(&meter->scan, data);
        return true;
    }
    AUTO_BUF struct buf text = {0};
    while (data.len > 0 || text.len == DECOMPRESSOR_STEP_BYTES) {
        const enum decoding outcome = decompressor_step(&meter->decompressors[layer], &data, &text);
        meter->decoded += (int64_t)text.len;
        if (!decode(meter, layer + 1, buf_bytes(&text)) || outcome != DECODING_GOES_ON ||
            meter->decoded > decoded_bytes_max(meter->received))
            return false;
    }
    return true;
}

void token_meter_receive(struct token_meter *meter, struct bytes data)
{
    if (!token_meter_is_on(meter))
        return;
    meter->received += (int64_t)data.len;
    if (!decode(meter, 0, data)) {
        meter->coding_count = 0;
        meter->is_opaque = true;
        meter->scan.text_len += (int64_t)data.len;
    }
    recount(meter);
}

bool token_meter_end_message(struct token_meter *meter)
{
    if (!token_meter_is_on(meter))
        return false;
    const int64_t reported = usage_scan_tokens(&meter->scan);
    meter->settled += reported;
    meter->sent = reported ? 0 : meter->sent;
    meter->scan = (struct usage_scan){.text_len = meter->scan.text_len};
    return reported > 0;
}

void token_meter_close(struct token_meter *meter)
{
    for (size_t i = 0; i < LEN(meter->decompressors); i++)
        decompressor_free(&meter->decompressors[i]);
    if (!meter->reserved)
        return;
    pthread_mutex_lock(&lock);
    meter->account->reserved_tokens -= meter->reserved;
    meter->reserved = 0;
    pthread_cond_broadcast(&has_ended);
    pthread_mutex_unlock(&lock);
}
