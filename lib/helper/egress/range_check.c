/* A credential that a range cuts in two cannot be found in either part. So before a part goes to
 * the program, the proxy fetches the whole if that is small, and otherwise what lies around each
 * end of the part, and searches that. The program's own request stays as it is. Each of the proxy's
 * is on record and paid for, and a budget that runs out is told in the program's event. */
#include <inttypes.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "helper/egress/transfer.h"

#define WHOLE_BYTES_MAX MIB
enum { CHECK_MS = 60000, MARGIN_BYTES_MIN = 64 };

static const char *const range_headers[] = {"range",
                                            "if-range",
                                            "request-range",
                                            "x-ms-range",
                                            "x-ms-range-get-content-md5",
                                            "x-ms-range-get-content-crc64"};

enum probe_result {
    FOUND_NOTHING,
    FOUND_CREDENTIAL,
    FOUND_TOO_MUCH,
    FOUND_SIGNATURE, /* the server serves only the range that the program signed */
    FOUND_NO_ANSWER,
};

/* One request of the proxy's own. */
struct range_probe {
    const struct http_transfer *transfer;
    int wanted_status;
    int64_t deadline_ms;
    struct http_reply reply;
    bool has_head;
    struct egress_event event;
    enum probe_result finding; /* anything but FOUND_NOTHING ends it */
};

static enum probe_result finding_of(enum reflection verdict)
{
    if (verdict == REFLECTION_FOUND)
        return FOUND_CREDENTIAL;
    return verdict ? FOUND_NO_ANSWER : FOUND_NOTHING;
}

static bool is_refusal(const struct http_reply *reply)
{
    return reply->status == HTTP_UNAUTHORIZED || reply->status == HTTP_FORBIDDEN;
}

static enum probe_result search_line(struct range_probe *probe, struct bytes line)
{
    const struct http_reply *reply = &probe->reply;
    const enum reply_step step =
        probe->has_head ? REPLY_GOES_ON : reply_take_line(&probe->reply, line);
    if (step != REPLY_HEAD_IS_WHOLE)
        return step == REPLY_BROKEN ? FOUND_NO_ANSWER : FOUND_NOTHING;
    probe->has_head = true;
    probe->event.status = reply->status;
    /* A refusal may quote the credential, and may be what the part was cut from. It is not, if only
     * the part has an ETag, as a stored object does. */
    if (is_refusal(reply) && reply->etag.len == 0 && probe->transfer->reply.etag.len > 0)
        return FOUND_SIGNATURE;
    if (!is_refusal(reply) && reply->status != probe->wanted_status)
        return FOUND_NO_ANSWER;
    return reply->body_len > WHOLE_BYTES_MAX ? FOUND_TOO_MUCH
                                             : finding_of(reply_begin_search(&probe->reply));
}

static enum probe_result search_body(struct range_probe *probe, struct bytes data)
{
    probe->event.bytes += (int64_t)data.len;
    if (probe->event.bytes > WHOLE_BYTES_MAX)
        return FOUND_TOO_MUCH;
    return probe->has_head ? finding_of(reflection_search_feed(&probe->reply.search, data))
                           : FOUND_NO_ANSWER;
}

static bool take(struct range_probe *probe, struct bytes data,
                 enum probe_result (*search)(struct range_probe *, struct bytes))
{
    const bool is_paid =
        account_take_bytes(probe->transfer->account, (int64_t)data.len, probe->transfer->event);
    probe->finding = is_paid ? search(probe, data) : FOUND_NO_ANSWER;
    return !probe->finding;
}

static bool take_line(void *probe, struct bytes line)
{
    return take(probe, line, search_line);
}

static bool take_body(void *probe, struct bytes data)
{
    return take(probe, data, search_body);
}

static bool await_server(void *context)
{
    const struct range_probe *probe = context;
    const int timeout_ms = poll_timeout_until(probe->deadline_ms);
    CURLM *multi = probe->transfer->upstream->probe.multi;
    return timeout_ms > 0 && libcurl.multi_wait(multi, NULL, 0, timeout_ms, NULL) == CURLM_OK;
}

static enum probe_result fetch(const struct http_transfer *transfer,
                               const struct http_request *request, int wanted_status)
{
    struct upstream *upstream = transfer->upstream;
    const int64_t deadline_ms = MIN(transfer->deadline_ms, steady_ms() + CHECK_MS);
    struct range_probe probe = {transfer,
                                wanted_status,
                                deadline_ms,
                                {request, transfer->reply.secrets, true},
                                .event = *transfer->event};
    const struct upstream_handlers handlers = {&probe, await_server, take_line, take_body};
    if (!account_take_request(transfer->account, transfer->event))
        return FOUND_NO_ANSWER;

    struct journal_entry entry = {0};
    probe.event.bytes = 0;
    SET_TEXT(probe.event.detail, "sbx sent this, to search around a range for a credential");
    journal_update(&entry, &probe.event);
    const bool is_done = upstream_run(upstream, &upstream->probe, request, &handlers, &probe.event);
    if (!probe.finding)
        probe.finding = is_done && probe.has_head
                            ? finding_of(reflection_search_end(&probe.reply.search))
                            : FOUND_NO_ANSWER;
    if (!probe.finding && is_refusal(&probe.reply) && !reply_is_part(&probe.reply))
        probe.finding = FOUND_SIGNATURE;
    journal_report(&entry, &probe.event);
    reply_free(&probe.reply);
    return probe.finding;
}

static enum probe_result fetch_range(const struct http_transfer *transfer,
                                     const struct http_request *whole, int64_t first, int64_t last)
{
    AUTO_POOL struct pool pool = {0};
    struct http_request request = *whole;
    request.headers = (struct pairs){0};
    pairs_set(&pool, &request.headers, "Range",
              pool_printf(&pool, "bytes=%" PRId64 "-%" PRId64, MAX(first, 0), last));
    for (size_t i = 0; i < whole->headers.count; i++)
        POOL_PUSH(&pool, &request.headers, whole->headers.items[i]);
    return fetch(transfer, &request, HTTP_PARTIAL_CONTENT);
}

/* `shift` is how far the credential may move, if the server reflects the range's headers too. */
static enum probe_result fetch_edges(const struct http_transfer *transfer,
                                     const struct http_request *whole, size_t shift)
{
    const struct content_range *part = &transfer->reply.range;
    const struct strings *secrets = transfer->reply.secrets;
    size_t longest = 0;
    for (size_t i = 0; i < secrets->count; i++)
        longest = MAX(longest, strlen(secrets->items[i]));
    const int64_t margin = (int64_t)(longest + shift) + MARGIN_BYTES_MIN;
    if (part->last - part->first <= 2 * margin)
        return fetch_range(transfer, whole, part->first - margin, part->last + margin);
    enum probe_result finding = FOUND_NOTHING;
    if (part->first > 0)
        finding = fetch_range(transfer, whole, part->first - margin, part->first + margin);
    if (!finding && part->last + 1 != part->total)
        finding = fetch_range(transfer, whole, part->last - margin, part->last + margin);
    return finding;
}

/* A strong ETag is the server's word that the whole is the same as before. */
static enum probe_result fetch_whole(struct pool *pool, const struct http_transfer *transfer,
                                     const struct http_request *whole)
{
    const struct buf *etag = &transfer->reply.etag;
    AUTO_BUF struct buf identity = {0};
    buf_printf(&identity, "%s\n%s\n%s\n", buf_text(etag), transfer->account->grant->name,
               request_url(pool, whole));
    for (size_t i = 0; i < whole->headers.count; i++)
        buf_printf(&identity, "%s:%s\n", whole->headers.items[i].name,
                   whole->headers.items[i].value);
    const struct sha256 key = sha256_of(buf_bytes(&identity));
    if (strcmp(key.hex, transfer->upstream->last_cleared.hex) == 0)
        return FOUND_NOTHING;
    const enum probe_result finding = fetch(transfer, whole, HTTP_OK);
    if (!finding && starts_with(buf_text(etag), "\""))
        transfer->upstream->last_cleared = key;
    return finding;
}

enum reflection range_check(const struct http_transfer *transfer)
{
    const struct http_reply *reply = &transfer->reply;
    const struct content_range *part = &reply->range;
    if (!reply->is_strict || !reply_is_part(reply) || !reply_has_body(reply))
        return REFLECTION_NONE;

    AUTO_POOL struct pool pool = {0};
    struct http_request whole = *reply->request;
    whole.headers = (struct pairs){0};
    size_t shift = 0;
    for (size_t i = 0; i < reply->request->headers.count; i++) {
        const struct pair header = reply->request->headers.items[i];
        if (header_is_among(header.name, NAMES(range_headers)))
            shift += strlen(header.name) + strlen(header.value) + MARGIN_BYTES_MIN;
        else
            POOL_PUSH(&pool, &whole.headers, header);
    }
    if (shift == 0) /* no range was asked for, so the server would answer the same again */
        return REFLECTION_NONE;
    if (strcmp(whole.method, "GET") != 0) /* it may not be safe to repeat */
        return REFLECTION_UNKNOWABLE;
    whole.body_len = -1;

    enum probe_result finding = FOUND_TOO_MUCH;
    if (part->total <= WHOLE_BYTES_MAX)
        finding = fetch_whole(&pool, transfer, &whole);
    if (finding == FOUND_TOO_MUCH && part->is_known)
        finding = fetch_edges(transfer, &whole, shift);
    if (finding == FOUND_NOTHING || finding == FOUND_SIGNATURE)
        return REFLECTION_NONE;
    return finding == FOUND_CREDENTIAL ? REFLECTION_FOUND : REFLECTION_UNKNOWABLE;
}
