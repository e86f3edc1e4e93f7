/* The lifecycle's `harvest`: the files of a dead program, or why they cannot be had. */
#include "backend/pod/download.h"
#include "backend/pod/sandbox.h"
#include "backend/pod/status.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "sandbox/workspace/summary.h"

enum { AFTER_CANCEL_MS = 10000 };

/* Most runs change nothing, and FRAME_END has said so. */
static bool is_known_empty(const struct dialogue *dialogue, const struct harvest_order *order)
{
    const struct workspace_summary summary = {(uint64_t)dialogue->end.summary_key,
                                              (uint64_t)dialogue->end.summary};
    return order_wants_changes(order) && summary_matches(summary, &order->baseline.files);
}

static bool feed_nothing(struct pack_reader *reader, struct error *err)
{
    AUTO_BUF struct buf pack = {0};
    pack_add_end(&pack, (struct unlisted){0});
    return pack_reader_feed(reader, buf_bytes(&pack), err);
}

static void see_through(const struct sandbox *sandbox, struct haul *haul)
{
    for (int64_t last_ms = INT64_MAX; !haul->upshot && steady_ms() < last_ms;) {
        if (cancel_cause())
            last_ms = MIN(last_ms, steady_ms() + AFTER_CANCEL_MS);
        await_change(sandbox->epoll, MIN(haul_advance(haul), last_ms));
    }
}

static void explain_loss(struct sandbox *sandbox, enum upshot upshot, struct error *why)
{
    if (upshot == UPSHOT_NONE)
        error_set(why, REASON_CANCELLED, "they were still coming %d s after the cancellation",
                  AFTER_CANCEL_MS / 1000);
    else if (upshot == UPSHOT_SILENT)
        error_set(why, REASON_CLUSTER_UNREACHABLE, "they stopped coming, or came at under %d MiB/s",
                  HAUL_SLOWEST_BYTES_PER_SECOND / (int)MIB);
    else
        outcome_explain_loss(sandbox, upshot, why);
}

bool sandbox_harvest(struct sandbox *sandbox, struct pack_reader *reader, struct error *err)
{
    struct dialogue *dialogue = &sandbox->dialogue;
    struct error *loss = &sandbox->loss;
    if (dialogue->upshot != UPSHOT_ENDED && loss->reason == REASON_NONE)
        error_set(loss, REASON_RUNNER_LOST, "its agent never reported the program's end");
    if (loss->reason == REASON_NONE) {
        if (is_known_empty(dialogue, reader->order))
            return feed_nothing(reader, err);
        if (reader->order->is_whole && !status_image_id(sandbox->seen))
            return fail(err, REASON_CLUSTER_UNREACHABLE,
                        "the cluster does not say which image the pod ran");
        struct haul haul = haul_new(&dialogue->link, reader);
        see_through(sandbox, &haul);
        if (haul.upshot != UPSHOT_ENDED)
            explain_loss(sandbox, haul.upshot, loss);
        if (haul.err.reason != REASON_NONE)
            *err = haul.err;
        if (haul.err.reason != REASON_NONE || haul.upshot == UPSHOT_ENDED)
            return haul.err.reason == REASON_NONE;
    }
    *err = *loss;
    return fail_in(err, "the files could not be fetched from the pod");
}
