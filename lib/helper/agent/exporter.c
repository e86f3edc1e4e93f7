#include "helper/agent/exporter.h"

#include <errno.h>

#include "sandbox/workspace/summary.h"

static void forget_order(struct porter *porter)
{
    if (porter->is_walking)
        harvest_walk_free(&porter->walk);
    pool_free(&porter->pool);
    porter->order = (struct harvest_order){0};
    porter->is_walking = false;
}

static void report_failure(struct porter *porter, struct link *link)
{
    const struct wire_failure failure = {errno};
    link_put(link, FRAME_FAILED, CHANNEL_PACK, NUMBERS(&failure), (struct bytes){0});
    forget_order(porter);
}

static void close_pack(struct porter *porter, struct link *link)
{
    if (porter->is_walking)
        link_put(link, FRAME_CLOSE, CHANNEL_PACK, NULL, 0, (struct bytes){0});
    forget_order(porter);
}

bool is_for_porter(const struct frame *frame)
{
    return frame->channel == CHANNEL_PACK;
}

bool porter_take(struct porter *porter, struct frame *frame, struct link *link)
{
    struct harvest_order *order = &porter->order;
    struct wire_harvest terms;
    if (frame->type == FRAME_ACK)
        return sender_take(&porter->pack, frame);
    if (frame->type == FRAME_STOP) {
        close_pack(porter, link);
        return true;
    }
    if (porter->is_walking)
        return false;
    if (frame->type == FRAME_GLOB || frame->type == FRAME_EXCEPTION) {
        strings_add(&porter->pool, frame->type == FRAME_GLOB ? &order->paths : &order->except,
                    pool_strndup(&porter->pool, frame->payload.data, frame->payload.len));
        return true;
    }
    if (frame->type == FRAME_BASELINE)
        return baseline_decode(&porter->pool, &order->baseline, frame->payload);
    if (frame->type != FRAME_HARVEST || !frame_take(frame, NUMBERS(&terms)) ||
        terms.select >= SELECT_END)
        return false;
    order->is_whole = terms.is_whole != 0;
    order->max_bytes = terms.max_bytes;
    order->max_count = terms.max_count;
    order->select = (enum selection)terms.select;
    order->baseline.key = (uint64_t)terms.baseline_key;
    baseline_sort(&order->baseline);
    porter->is_walking = true;
    if (!harvest_walk_open(&porter->walk, porter->disk_fd, order))
        report_failure(porter, link);
    return true;
}

bool porter_move(struct porter *porter, struct link *link)
{
    if (!porter->is_walking || link_is_busy(link) ||
        porter->pack.unacknowledged >= FLOW_PACK_WINDOW_BYTES)
        return false;
    AUTO_BUF struct buf piece = {0};
    if (!harvest_walk_next(&porter->walk, &piece)) {
        report_failure(porter, link);
        return true;
    }
    if (piece.len > 0)
        link_put(link, FRAME_DATA, CHANNEL_PACK, NULL, 0, buf_bytes(&piece));
    porter->pack.unacknowledged += (int64_t)piece.len;
    if (porter->walk.is_done)
        close_pack(porter, link);
    return true;
}

void porter_summarize(const struct porter *porter, struct wire_end *end)
{
    const struct workspace_summary summary = workspace_summarize(porter->disk_fd);
    end->summary_key = (int64_t)summary.key;
    end->summary = (int64_t)summary.hash;
}
