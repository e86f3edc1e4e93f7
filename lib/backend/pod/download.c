#include "backend/pod/download.h"

#include <string.h>

#include "core/base/clock.h"

enum { FINGERPRINTS_PER_FRAME = FRAME_CHUNK_BYTES / sizeof(struct fingerprint) };

struct download download_new(struct link *link, struct archive_reader *reader)
{
    const struct files *given = &reader->order->baseline.files;
    int64_t compared_bytes = 0;
    for (size_t i = 0; i < given->count; i++)
        compared_bytes += (int64_t)given->items[i].content.len;
    return (struct download){link, reader, .began_ms = steady_ms(),
                             .grace_ms =
                                 DOWNLOAD_GRACE_MS +
                                 compared_bytes / (DOWNLOAD_COMPARED_BYTES_PER_SECOND / 1000)};
}

static bool is_order_sent(const struct download *download)
{
    const struct export_request *order = download->reader->order;
    return download->frames_sent > order->paths.count + order->except.count;
}

static void send_fingerprints(struct download *download)
{
    AUTO_BUF struct buf payload = {0};
    baseline_encode(&download->reader->order->baseline, download->fingerprints_sent,
                    FINGERPRINTS_PER_FRAME, &payload);
    link_put(download->link, FRAME_BASELINE, CHANNEL_ARCHIVE, NULL, 0, buf_bytes(&payload));
    download->fingerprints_sent += FINGERPRINTS_PER_FRAME;
}

static void send_next_of_order(struct download *download)
{
    const struct export_request *order = download->reader->order;
    if (download->fingerprints_sent < order->baseline.count) {
        send_fingerprints(download);
        return;
    }
    const struct wire_export terms = {order->is_whole, MIN(order->max_bytes, FRAME_NUMBER_MAX),
                                      MIN(order->max_count, FRAME_NUMBER_MAX), order->select,
                                      (int64_t)order->baseline.key};
    const size_t at = download->frames_sent++;
    if (at < order->paths.count)
        link_put(download->link, FRAME_GLOB, CHANNEL_ARCHIVE, NULL, 0,
                 bytes_of(order->paths.items[at]));
    else if (!is_order_sent(download))
        link_put(download->link, FRAME_EXCEPTION, CHANNEL_ARCHIVE, NULL, 0,
                 bytes_of(order->except.items[at - order->paths.count]));
    else
        link_put(download->link, FRAME_EXPORT, CHANNEL_ARCHIVE, NUMBERS(&terms), (struct bytes){0});
}

/* After the reader has failed, no more than a window can be on its way. */
static bool take_data(struct download *download, struct bytes data)
{
    const int64_t count = (int64_t)data.len;
    if (download->err.reason != REASON_NONE)
        download->bytes_dropped += count;
    else if (archive_reader_feed(download->reader, data, &download->err))
        download->bytes += count;
    else
        link_put(download->link, FRAME_STOP, CHANNEL_ARCHIVE, NULL, 0, (struct bytes){0});
    link_put(download->link, FRAME_ACK, CHANNEL_ARCHIVE, NUMBERS(&count), (struct bytes){0});
    /* One that does not read its acknowledgements must not be able to pile them up. */
    return count > 0 && download->bytes_dropped <= FLOW_ARCHIVE_WINDOW_BYTES + FRAME_PAYLOAD_MAX &&
           download->link->outbox.len <= FLOW_ARCHIVE_WINDOW_BYTES;
}

static bool take(struct download *download, struct frame *frame)
{
    struct wire_failure failure;
    if (frame->type == FRAME_HEARTBEAT)
        return true;
    if (frame->channel != CHANNEL_ARCHIVE || !is_order_sent(download))
        return false;
    if (frame->type == FRAME_DATA)
        return take_data(download, frame->payload);
    download->stream_end = STREAM_ENDED;
    if (frame->type == FRAME_CLOSE)
        return download->reader->is_done || download->err.reason != REASON_NONE;
    if (frame->type != FRAME_FAILED || !frame_take(frame, NUMBERS(&failure)) ||
        failure.error > WIRE_ERRNO_MAX)
        return false;
    if (download->err.reason == REASON_NONE)
        error_set(&download->err, REASON_ISOLATION, "cannot read the workspace: %s",
                  strerror((int)failure.error));
    return true;
}

int64_t download_advance(struct download *download)
{
    struct link *link = download->link;
    while (!is_order_sent(download) && !link_is_busy(link))
        send_next_of_order(download);
    bool has_moved = link_read(link);
    for (struct frame frame; !download->stream_end && link_next(link, &frame);)
        if (!take(download, &frame))
            download->stream_end = STREAM_GARBLED;
    const int64_t heartbeat_ms = link_keep_alive(link);
    has_moved |= link_write(link);

    const int64_t deadline_ms = download->began_ms + download->grace_ms +
                                download->bytes / (EXPORT_SLOWEST_BYTES_PER_SECOND / 1000);
    if (!download->stream_end)
        download->stream_end = link_trouble(link);
    if (!download->stream_end && steady_ms() >= deadline_ms)
        download->stream_end = STREAM_SILENT;
    return has_moved || download->stream_end ? 0 : MIN(heartbeat_ms, deadline_ms);
}
