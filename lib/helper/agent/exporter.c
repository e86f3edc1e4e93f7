#include "helper/agent/exporter.h"

#include <errno.h>

#include "core/base/clock.h"

static void forget_request(struct exporter *exporter)
{
    if (exporter->is_walking)
        export_walk_free(&exporter->walk);
    pool_free(&exporter->pool);
    exporter->request = (struct export_request){0};
    exporter->is_walking = false;
}

static void report_failure(struct exporter *exporter, struct link *link)
{
    const struct wire_failure failure = {errno};
    link_put(link, FRAME_FAILED, CHANNEL_ARCHIVE, NUMBERS(&failure), (struct bytes){0});
    forget_request(exporter);
}

static void close_archive(struct exporter *exporter, struct link *link)
{
    if (exporter->is_walking)
        link_put(link, FRAME_CLOSE, CHANNEL_ARCHIVE, NULL, 0, (struct bytes){0});
    forget_request(exporter);
}

bool exporter_take(struct exporter *exporter, struct frame *frame, struct link *link)
{
    struct export_request *request = &exporter->request;
    struct wire_export terms;
    if (frame->type == FRAME_ACK)
        return sender_take(&exporter->archive, frame);
    if (frame->type == FRAME_STOP) {
        close_archive(exporter, link);
        return true;
    }
    if (exporter->is_walking)
        return false;
    if (frame->type == FRAME_GLOB || frame->type == FRAME_EXCEPTION) {
        strings_add(&exporter->pool, frame->type == FRAME_GLOB ? &request->paths : &request->except,
                    pool_strndup(&exporter->pool, frame->payload.data, frame->payload.len));
        return true;
    }
    if (frame->type == FRAME_BASELINE)
        return baseline_decode(&exporter->pool, &request->baseline, frame->payload);
    if (frame->type != FRAME_EXPORT || !frame_take(frame, NUMBERS(&terms)) ||
        terms.select >= SELECT_END)
        return false;
    request->is_whole = terms.is_whole != 0;
    request->max_bytes = terms.max_bytes;
    request->max_count = terms.max_count;
    request->select = (enum selection)terms.select;
    request->baseline.key = (uint64_t)terms.baseline_key;
    request->only_changes = terms.only_changes != 0;
    baseline_sort(&request->baseline);
    if (exporter->tracker && exporter->is_tracker_behind) {
        (void)change_tracker_has_changes(exporter->tracker);
        link->heard_ms = steady_ms(); /* that can take long, and nothing was read meanwhile */
    }
    exporter->is_tracker_behind = false;
    exporter->is_walking = true;
    if (!export_walk_open(&exporter->walk, exporter->disk_fd, request))
        report_failure(exporter, link);
    exporter->walk.tracker = exporter->tracker;
    return true;
}

bool exporter_move(struct exporter *exporter, struct link *link)
{
    if (!exporter->is_walking || link_is_busy(link) ||
        exporter->archive.unacknowledged >= FLOW_ARCHIVE_WINDOW_BYTES)
        return false;
    AUTO_BUF struct buf piece = {0};
    if (!export_walk_next(&exporter->walk, &piece)) {
        report_failure(exporter, link);
        return true;
    }
    if (piece.len > 0)
        link_put(link, FRAME_DATA, CHANNEL_ARCHIVE, NULL, 0, buf_bytes(&piece));
    exporter->archive.unacknowledged += (int64_t)piece.len;
    if (exporter->walk.is_done)
        close_archive(exporter, link);
    return true;
}
