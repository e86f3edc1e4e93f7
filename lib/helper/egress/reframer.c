#include "helper/egress/reframer.h"

#include <string.h>
#include <sys/random.h>

enum { CONTROL_LEN_MAX = 125 };

static ssize_t write_output(const uint8_t *data, size_t len, int flags, void *context)
{
    (void)flags;
    buf_add(&((struct reframer *)context)->output, data, len);
    return (ssize_t)len;
}

static ssize_t read_input(uint8_t *to, size_t room, int flags, void *context)
{
    (void)flags;
    struct bytes *unread = &((struct reframer *)context)->unread;
    const size_t len = MIN(room, unread->len);
    if (len == 0)
        return -1;
    memcpy(to, unread->data, len);
    *unread = (struct bytes){unread->data + len, unread->len - len};
    return (ssize_t)len;
}

static int make_mask(uint8_t *mask, size_t len, void *context)
{
    (void)context;
    return getrandom(mask, len, 0) == (ssize_t)len ? 0 : -1;
}

static wslay_frame_context_ptr framing_of(struct reframer *reframer)
{
    static const struct wslay_frame_callbacks callbacks = {write_output, read_input, make_mask};
    if (!reframer->framing &&
        wslay_frame_context_init(&reframer->framing, &callbacks, reframer) != 0)
        out_of_memory();
    return reframer->framing;
}

void reframer_free(struct reframer *reframer)
{
    wslay_frame_context_free(reframer->framing);
    buf_free(&reframer->message);
    buf_free(&reframer->control);
    buf_free(&reframer->output);
}

/* Empties `payload`. */
static bool write_frame(struct reframer *reframer, uint8_t opcode, bool is_last,
                        struct buf *payload)
{
    struct wslay_frame_iocb frame = {.fin = is_last,
                                     .opcode = opcode,
                                     .payload_length = payload->len,
                                     .mask = reframer->is_from_client,
                                     .data = (const uint8_t *)buf_text(payload),
                                     .data_length = payload->len};
    const bool is_written = wslay_frame_send(framing_of(reframer), &frame) == (ssize_t)payload->len;
    buf_resize(payload, 0);
    return is_written;
}

/* No extension is ever agreed on, so the reserved bits must be clear. */
static bool is_valid(const struct reframer *reframer, const struct wslay_frame_iocb *frame)
{
    if (frame->rsv || frame->mask != reframer->is_from_client)
        return false;
    if (wslay_is_ctrl_frame(frame->opcode))
        return frame->opcode <= WSLAY_PONG && frame->fin &&
               frame->payload_length <= CONTROL_LEN_MAX;
    return frame->opcode <= WSLAY_BINARY_FRAME &&
           (frame->opcode == WSLAY_CONTINUATION_FRAME) == reframer->is_in_message;
}

static bool take_control(struct reframer *reframer, const struct wslay_frame_iocb *frame,
                         bool ends_frame)
{
    buf_add(&reframer->control, frame->data, frame->data_length);
    if (!ends_frame)
        return true;
    AUTO_BUF struct buf checked = {0};
    const struct message_part part = {buf_bytes(&reframer->control), true, true, true};
    const bool is_let_through = reframer->check(reframer->context, part, &checked);
    buf_resize(&reframer->control, 0);
    return is_let_through && write_frame(reframer, frame->opcode, true, &checked);
}

static bool take_data(struct reframer *reframer, const struct wslay_frame_iocb *frame,
                      bool ends_frame)
{
    const struct message_part part = {{(const char *)frame->data, frame->data_length},
                                      .is_first = !reframer->is_in_message,
                                      .is_last = ends_frame && frame->fin};
    if (part.is_first)
        reframer->opcode = frame->opcode;
    reframer->is_in_message = !part.is_last;
    if (!reframer->check(reframer->context, part, &reframer->message))
        return false;
    if (!part.is_last && reframer->message.len <= REFRAMER_HELD_MAX)
        return true;
    const uint8_t opcode = reframer->opcode;
    reframer->opcode = WSLAY_CONTINUATION_FRAME;
    return write_frame(reframer, opcode, part.is_last, &reframer->message);
}

enum reframing reframer_feed(struct reframer *reframer, struct bytes data)
{
    reframer->unread = data;
    for (;;) {
        struct wslay_frame_iocb frame;
        const ssize_t outcome = wslay_frame_recv(framing_of(reframer), &frame);
        if (outcome == WSLAY_ERR_WANT_READ && reframer->unread.len == 0)
            return REFRAMING_GOES_ON;
        if (outcome == WSLAY_ERR_WANT_READ)
            continue;
        if (outcome < 0 || (reframer->frame_at == 0 && !is_valid(reframer, &frame)))
            return REFRAMING_MALFORMED;
        reframer->frame_at += frame.data_length;
        const bool ends_frame = reframer->frame_at == frame.payload_length;
        if (ends_frame)
            reframer->frame_at = 0;
        if (!(wslay_is_ctrl_frame(frame.opcode) ? take_control(reframer, &frame, ends_frame)
                                                : take_data(reframer, &frame, ends_frame)))
            return REFRAMING_REFUSED;
    }
}

void reframer_add_close(struct reframer *reframer, enum wslay_status_code code, const char *reason)
{
    AUTO_BUF struct buf payload = {0};
    buf_printf(&payload, "%c%csbx: %s", code >> 8, code & UINT8_MAX, reason);
    buf_resize(&payload, MIN(payload.len, CONTROL_LEN_MAX));
    (void)write_frame(reframer, WSLAY_CONNECTION_CLOSE, true, &payload);
}
