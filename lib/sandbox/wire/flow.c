#include "sandbox/wire/flow.h"

#include <errno.h>
#include <unistd.h>

#include "core/os/fd.h"

bool sender_move(struct sender *sender, struct link *link)
{
    char chunk[FRAME_CHUNK_BYTES];
    const int64_t window = FLOW_WINDOW_BYTES + (sender->is_draining ? FLOW_LAST_BYTES_MAX : 0);
    const size_t room = (size_t)MIN(window - sender->unacknowledged, FRAME_CHUNK_BYTES);
    if (sender->from < 0 || link_is_busy(link) || room == 0)
        return false;
    const ssize_t count = read(sender->from, chunk, room);
    if ((count < 0 && errno == EAGAIN) ||
        (count == 0 && sender->awaits_draining && !sender->is_draining))
        return false;

    struct bytes data = {chunk, (size_t)MAX(count, 0)};
    if (data.len == 0 && sender->last.len > 0) {
        data = (struct bytes){sender->last.data, MIN(sender->last.len, room)};
        sender->last = (struct bytes){data.data + data.len, sender->last.len - data.len};
    }
    link_put(link, data.len > 0 ? FRAME_DATA : FRAME_CLOSE, sender->channel, NULL, 0, data);
    sender->unacknowledged += (int64_t)data.len;
    if (data.len == 0)
        fd_close(&sender->from);
    return true;
}

bool sender_take(struct sender *sender, struct frame *frame)
{
    int64_t count;
    if (frame->channel != sender->channel || !frame_take(frame, NUMBERS(&count)) ||
        count > sender->unacknowledged)
        return false;
    sender->unacknowledged -= count;
    return true;
}

/* What a closed pipe does not take is never acknowledged, which stops its sender. */
bool receiver_move(struct receiver *receiver, struct link *link)
{
    struct buf *held = &receiver->held;
    const bool may_write = receiver->to >= 0 && held->len > 0 && !link_is_busy(link);
    const int64_t count = may_write ? write(receiver->to, held->data, held->len) : 0;
    if (count > 0) {
        buf_drop_front(held, (size_t)count);
        link_put(link, FRAME_ACK, receiver->channel, NUMBERS(&count), (struct bytes){0});
    }
    if ((count < 0 && errno != EAGAIN) || (receiver->has_all && held->len == 0))
        fd_close(&receiver->to);
    return count > 0;
}

bool receiver_take(struct receiver *receiver, const struct frame *frame)
{
    if (frame->channel != receiver->channel || receiver->has_all ||
        receiver->held.len + frame->payload.len > FLOW_WINDOW_BYTES + FLOW_LAST_BYTES_MAX)
        return false;
    receiver->has_all = frame->type == FRAME_CLOSE;
    if (!receiver->has_all)
        buf_add(&receiver->held, frame->payload.data, frame->payload.len);
    return true;
}
