#include "backend/pod/download.h"

#include <string.h>

#include "core/base/clock.h"

enum { FINGERPRINTS_PER_FRAME = FRAME_CHUNK_BYTES / sizeof(struct fingerprint) };

struct haul haul_new(struct link *link, struct pack_reader *reader)
{
    const struct files *given = &reader->order->baseline.files;
    int64_t compared_bytes = 0;
    for (size_t i = 0; i < given->count; i++)
        compared_bytes += (int64_t)given->items[i].content.len;
    return (struct haul){link, reader, .began_ms = steady_ms(),
                         .grace_ms = HAUL_GRACE_MS +
                                     compared_bytes / (HAUL_COMPARED_BYTES_PER_SECOND / 1000)};
}

static bool is_order_sent(const struct haul *haul)
{
    const struct harvest_order *order = haul->reader->order;
    return haul->frames_sent > order->paths.count + order->except.count;
}

static void send_fingerprints(struct haul *haul)
{
    AUTO_BUF struct buf payload = {0};
    baseline_encode(&haul->reader->order->baseline, haul->fingerprints_sent, FINGERPRINTS_PER_FRAME,
                    &payload);
    link_put(haul->link, FRAME_BASELINE, CHANNEL_PACK, NULL, 0, buf_bytes(&payload));
    haul->fingerprints_sent += FINGERPRINTS_PER_FRAME;
}

static void send_next_of_order(struct haul *haul)
{
    const struct harvest_order *order = haul->reader->order;
    if (haul->fingerprints_sent < order->baseline.count) {
        send_fingerprints(haul);
        return;
    }
    const struct wire_harvest terms = {order->is_whole, MIN(order->max_bytes, FRAME_NUMBER_MAX),
                                       MIN(order->max_count, FRAME_NUMBER_MAX), order->select,
                                       (int64_t)order->baseline.key};
    const size_t at = haul->frames_sent++;
    if (at < order->paths.count)
        link_put(haul->link, FRAME_GLOB, CHANNEL_PACK, NULL, 0, bytes_of(order->paths.items[at]));
    else if (!is_order_sent(haul))
        link_put(haul->link, FRAME_EXCEPTION, CHANNEL_PACK, NULL, 0,
                 bytes_of(order->except.items[at - order->paths.count]));
    else
        link_put(haul->link, FRAME_HARVEST, CHANNEL_PACK, NUMBERS(&terms), (struct bytes){0});
}

/* After the reader has failed, no more than a window can be on its way. */
static bool take_data(struct haul *haul, struct bytes data)
{
    const int64_t count = (int64_t)data.len;
    if (haul->err.reason != REASON_NONE)
        haul->bytes_dropped += count;
    else if (pack_reader_feed(haul->reader, data, &haul->err))
        haul->bytes += count;
    else
        link_put(haul->link, FRAME_STOP, CHANNEL_PACK, NULL, 0, (struct bytes){0});
    link_put(haul->link, FRAME_ACK, CHANNEL_PACK, NUMBERS(&count), (struct bytes){0});
    /* One that does not read its acknowledgements must not be able to pile them up. */
    return count > 0 && haul->bytes_dropped <= FLOW_PACK_WINDOW_BYTES + FRAME_PAYLOAD_MAX &&
           haul->link->outbox.len <= FLOW_PACK_WINDOW_BYTES;
}

static bool take(struct haul *haul, struct frame *frame)
{
    struct wire_failure failure;
    if (frame->type == FRAME_HEARTBEAT)
        return true;
    if (frame->channel != CHANNEL_PACK || !is_order_sent(haul))
        return false;
    if (frame->type == FRAME_DATA)
        return take_data(haul, frame->payload);
    haul->upshot = UPSHOT_ENDED;
    if (frame->type == FRAME_CLOSE)
        return haul->reader->is_done || haul->err.reason != REASON_NONE;
    if (frame->type != FRAME_FAILED || !frame_take(frame, NUMBERS(&failure)) ||
        failure.error > WIRE_ERRNO_MAX)
        return false;
    if (haul->err.reason == REASON_NONE)
        error_set(&haul->err, REASON_ISOLATION, "cannot read the workspace: %s",
                  strerror((int)failure.error));
    return true;
}

int64_t haul_advance(struct haul *haul)
{
    struct link *link = haul->link;
    while (!is_order_sent(haul) && !link_is_busy(link))
        send_next_of_order(haul);
    bool has_moved = link_read(link);
    for (struct frame frame; !haul->upshot && link_next(link, &frame);)
        if (!take(haul, &frame))
            haul->upshot = UPSHOT_GARBLED;
    const int64_t heartbeat_ms = link_keep_alive(link);
    has_moved |= link_write(link);

    const int64_t deadline_ms =
        haul->began_ms + haul->grace_ms + haul->bytes / (HAUL_SLOWEST_BYTES_PER_SECOND / 1000);
    if (!haul->upshot)
        haul->upshot = link_trouble(link);
    if (!haul->upshot && steady_ms() >= deadline_ms)
        haul->upshot = UPSHOT_SILENT;
    return has_moved || haul->upshot ? 0 : MIN(heartbeat_ms, deadline_ms);
}
