#include "backend/pod/download.h"

#include <string.h>

#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "sandbox/workspace/summary.h"

enum { FINGERPRINTS_PER_FRAME = FRAME_CHUNK_BYTES / sizeof(struct fingerprint) };

/* It may take GRACE_MS, a second for each COMPARED_BYTES_PER_SECOND that the agent may have to
 * compare with the baseline, and one for each EXPORT_SLOWEST_BYTES_PER_SECOND that has come. */
enum { GRACE_MS = 20000, COMPARED_BYTES_PER_SECOND = 16 * MIB, AFTER_CANCEL_MS = 10000 };

struct download download_new(struct link *link, struct archive_reader *reader)
{
    const struct files *given = &reader->request->baseline.files;
    int64_t compared_bytes = 0;
    for (size_t i = 0; i < given->count; i++)
        compared_bytes += (int64_t)given->items[i].content.len;
    const int64_t grace_ms = GRACE_MS + compared_bytes / (COMPARED_BYTES_PER_SECOND / 1000);
    return (struct download){link, reader, .deadline_ms = steady_ms() + grace_ms};
}

/* The baseline and the exceptions can be large, so they go a frame at a time. */
static void send_next_of_request(struct download *download)
{
    const struct export_request *request = download->reader->request;
    struct link *link = download->link;
    if (download->fingerprints_sent < request->baseline.count) {
        AUTO_BUF struct buf payload = {0};
        baseline_encode(&request->baseline, download->fingerprints_sent, FINGERPRINTS_PER_FRAME,
                        &payload);
        link_put(link, FRAME_BASELINE, CHANNEL_ARCHIVE, NULL, 0, buf_bytes(&payload));
        download->fingerprints_sent += FINGERPRINTS_PER_FRAME;
        return;
    }
    if (download->exceptions_sent < request->except.count) {
        const char *path = request->except.items[download->exceptions_sent++];
        link_put(link, FRAME_EXCEPTION, CHANNEL_ARCHIVE, NULL, 0, bytes_of(path));
        return;
    }
    const struct wire_export terms = {request->is_whole,
                                      MIN(request->max_bytes, FRAME_NUMBER_MAX),
                                      MIN(request->max_count, FRAME_NUMBER_MAX),
                                      request->select,
                                      (int64_t)request->baseline.key,
                                      request->only_changes};
    link_put_each(link, FRAME_GLOB, CHANNEL_ARCHIVE, &request->paths);
    link_put(link, FRAME_EXPORT, CHANNEL_ARCHIVE, NUMBERS(&terms), (struct bytes){0});
    download->is_request_sent = true;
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
    if (is_for_attached(frame) && download->attached)
        return tunnel_take(download->attached, frame);
    if (frame->channel != CHANNEL_ARCHIVE && download->live) {
        connection_take(download->live, frame);
        if (download->live->stage == STAGE_OVER)
            download->stream_end = STREAM_CUT;
        return true;
    }
    if (frame->channel != CHANNEL_ARCHIVE || !download->is_request_sent)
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
    while (!download->is_request_sent && !link_is_busy(link))
        send_next_of_request(download);
    bool has_moved = link_read(link);
    for (struct frame frame; !download->stream_end && link_next(link, &frame);)
        if (!take(download, &frame))
            download->stream_end = STREAM_GARBLED;
    const int64_t heartbeat_ms = link_keep_alive(link);
    has_moved |= link_write(link);

    const int64_t deadline_ms =
        download->deadline_ms + download->bytes / (EXPORT_SLOWEST_BYTES_PER_SECOND / 1000);
    if (!download->stream_end)
        download->stream_end = link_trouble(link);
    if (!download->stream_end && steady_ms() >= deadline_ms)
        download->stream_end = STREAM_SILENT;
    return has_moved || download->stream_end ? 0 : MIN(heartbeat_ms, deadline_ms);
}

/* Most runs change nothing, and FRAME_END has said so. */
static bool is_known_empty(const struct agent_connection *connection,
                           const struct export_request *request)
{
    const struct workspace_summary summary = {(uint64_t)connection->end.summary_key,
                                              (uint64_t)connection->end.summary};
    return !connection->program.limits.is_live && !request->is_whole &&
           export_wants_changes(request) && summary_matches(summary, &request->baseline.files);
}

static bool feed_nothing(struct archive_reader *reader, struct error *err)
{
    AUTO_BUF struct buf archive = {0};
    archive_add_end(&archive, (struct unlisted){0});
    return archive_reader_feed(reader, buf_bytes(&archive), err);
}

static void see_through(const struct pod_sandbox *sandbox, struct download *download)
{
    for (int64_t last_ms = INT64_MAX; !download->stream_end && steady_ms() < last_ms;) {
        if (cancel_cause())
            last_ms = MIN(last_ms, steady_ms() + AFTER_CANCEL_MS);
        const int64_t next_ms = download_advance(download);
        await_change(sandbox->base.events, MIN(next_ms, last_ms));
    }
}

static void explain_loss(struct pod_sandbox *sandbox, enum stream_end stream_end, struct error *why)
{
    const struct agent_connection *connection = &sandbox->connection;
    if (stream_end == STREAM_CUT && connection->end.cause == CAUSE_NOT_FROZEN)
        outcome_explain_waking(why);
    else if (stream_end == STREAM_OPEN)
        error_set(why, REASON_CANCELLED, "they were still coming %d s after the cancellation",
                  AFTER_CANCEL_MS / 1000);
    else if (stream_end == STREAM_SILENT)
        error_set(why, REASON_CLUSTER_UNREACHABLE, "they stopped coming, or came at under %d MiB/s",
                  EXPORT_SLOWEST_BYTES_PER_SECOND / (int)MIB);
    else
        outcome_explain_loss(sandbox, stream_end, why);
}

bool pod_export(struct sandbox *base, struct archive_reader *reader, struct error *err)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    struct agent_connection *connection = &sandbox->connection;
    struct error *loss = &sandbox->loss;
    const bool is_idle =
        connection->stage == STAGE_RUNNING && connection->steps.phase == STEP_PHASE_IDLE;
    if (connection->stream_end != STREAM_ENDED && !is_idle && loss->reason == REASON_NONE)
        error_set(loss, REASON_RUNNER_LOST, "its agent never reported the program's end");
    if (loss->reason == REASON_NONE) {
        if (is_known_empty(connection, reader->request))
            return feed_nothing(reader, err);
        if (reader->request->is_whole && !status_image_id(sandbox->seen.object))
            return fail(err, REASON_CLUSTER_UNREACHABLE,
                        "the cluster does not say which image the pod ran");
        struct download download = download_new(&connection->link, reader);
        download.live = is_idle ? connection : NULL;
        download.attached = &connection->attached;
        download.deadline_ms += connection->steps.patience_ms;
        see_through(sandbox, &download);
        if (download.stream_end != STREAM_ENDED) {
            explain_loss(sandbox, download.stream_end, loss);
            connection_conclude(connection, download.stream_end ?: STREAM_CUT);
        }
        if (download.err.reason != REASON_NONE)
            *err = download.err;
        if (download.err.reason != REASON_NONE || download.stream_end == STREAM_ENDED)
            return download.err.reason == REASON_NONE;
    }
    *err = *loss;
    return fail_in(err, "the files could not be fetched from the pod");
}
