#include "agent/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"

bool delivery_open(struct delivery *delivery)
{
    umask(022);
    *delivery = (struct delivery){.file = -1};
    delivery->disk_fd = open(JAIL_WORKSPACE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return delivery->disk_fd >= 0;
}

static bool close_if_whole(struct delivery *delivery)
{
    if (delivery->bytes_left > 0)
        return true;
    AUTO_FD int file = fd_take(&delivery->file);
    return futimens(file, (const struct timespec[]){delivery->time, delivery->time}) == 0;
}

/* The workspace is new, so it holds no link for a path to follow. */
static bool begin_file(struct delivery *delivery, struct frame *frame)
{
    struct wire_file file;
    if (delivery->file >= 0 || !frame_take(frame, NUMBERS(&file)) ||
        frame->payload.len >= sizeof delivery->path)
        return false;
    if (!delivery->time.tv_sec && clock_gettime(CLOCK_REALTIME_COARSE, &delivery->time) != 0)
        return false;
    *(char *)mempcpy(delivery->path, frame->payload.data, frame->payload.len) = '\0';
    delivery->bytes_left = file.size;
    delivery->file = make_file(delivery->disk_fd, delivery->path, (mode_t)file.mode & 0777);
    return delivery->file >= 0 && close_if_whole(delivery);
}

static bool add_content(struct delivery *delivery, struct bytes content)
{
    delivery->bytes_left -= (int64_t)content.len;
    return delivery->file >= 0 && delivery->bytes_left >= 0 &&
           fd_write_all(delivery->file, content.data, content.len) && close_if_whole(delivery);
}

bool delivery_take(struct delivery *delivery, struct frame *frame)
{
    errno = EPROTO;
    switch (frame->type) {
    case FRAME_FILE:
        return begin_file(delivery, frame);
    case FRAME_DATA:
        return frame->channel == CHANNEL_FILE && add_content(delivery, frame->payload);
    case FRAME_ARGUMENT:
    case FRAME_VARIABLE:
        strings_add(&delivery->pool,
                    frame->type == FRAME_ARGUMENT ? &delivery->argv : &delivery->env,
                    pool_strndup(&delivery->pool, frame->payload.data, frame->payload.len));
        return true;
    default:
        return false;
    }
}

bool delivery_finish(struct delivery *delivery)
{
    errno = EPROTO;
    return delivery->file < 0 && delivery->argv.count > 0 && delivery->env.count > 0 &&
           make_folder(delivery->disk_fd, "out");
}
