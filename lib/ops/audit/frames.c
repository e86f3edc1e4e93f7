#include "ops/audit/frames.h"

#include "core/os/fd.h"

void frame_send(struct frame_writer *writer, enum frame_kind kind, int64_t order, struct bytes body)
{
    const struct frame_header header = {kind, order, body.len};
    buf_add(&writer->unsent, &header, sizeof header);
    buf_add(&writer->unsent, body.data, body.len);
    if (writer->unsent.len >= 32 * KIB)
        frame_flush(writer);
}

void frame_flush(struct frame_writer *writer)
{
    writer->is_broken =
        writer->is_broken || !fd_write_all(writer->fd, writer->unsent.data, writer->unsent.len);
    buf_free(&writer->unsent);
}
