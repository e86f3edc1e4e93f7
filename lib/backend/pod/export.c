/* The files of a dead program, or why they cannot be had. */
#include "backend/pod/download.h"
#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "sandbox/workspace/summary.h"

enum { AFTER_CANCEL_MS = 10000 };

/* Most runs change nothing, and FRAME_END has said so. */
static bool is_known_empty(const struct agent_connection *connection,
                           const struct export_request *order)
{
    const struct workspace_summary summary = {(uint64_t)connection->end.summary_key,
                                              (uint64_t)connection->end.summary};
    return export_wants_changes(order) && summary_matches(summary, &order->baseline.files);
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
        await_change(sandbox->base.events, MIN(download_advance(download), last_ms));
    }
}

static void explain_loss(struct pod_sandbox *sandbox, enum stream_end stream_end, struct error *why)
{
    if (stream_end == STREAM_OPEN)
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
    if (connection->stream_end != STREAM_ENDED && loss->reason == REASON_NONE)
        error_set(loss, REASON_RUNNER_LOST, "its agent never reported the program's end");
    if (loss->reason == REASON_NONE) {
        if (is_known_empty(connection, reader->order))
            return feed_nothing(reader, err);
        if (reader->order->is_whole && !status_image_id(sandbox->seen.object))
            return fail(err, REASON_CLUSTER_UNREACHABLE,
                        "the cluster does not say which image the pod ran");
        struct download download = download_new(&connection->link, reader);
        see_through(sandbox, &download);
        if (download.stream_end != STREAM_ENDED)
            explain_loss(sandbox, download.stream_end, loss);
        if (download.err.reason != REASON_NONE)
            *err = download.err;
        if (download.err.reason != REASON_NONE || download.stream_end == STREAM_ENDED)
            return download.err.reason == REASON_NONE;
    }
    *err = *loss;
    return fail_in(err, "the files could not be fetched from the pod");
}
