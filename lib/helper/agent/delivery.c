#include "helper/agent/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/os/fd.h"

bool delivery_open(struct delivery *delivery)
{
    umask(022);
    *delivery = (struct delivery){.file = -1};
    delivery->disk_fd = open(JAIL_WORKSPACE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return delivery->disk_fd >= 0;
}

static struct timespec time_of(const struct wire_file *head)
{
    return (struct timespec){head->modified_s, head->modified_ns};
}

static bool set_time(const struct delivery *delivery, const char *path, struct timespec time)
{
    return utimensat(delivery->disk_fd, path, (const struct timespec[]){time, time},
                     AT_SYMLINK_NOFOLLOW) == 0;
}

static bool finish_if_whole(struct delivery *delivery)
{
    const struct wire_file *head = &delivery->head;
    if (delivery->bytes_left > 0)
        return true;
    const struct timespec time = head->is_stamped ? time_of(head) : delivery->time;
    if (head->kind == FILE_LINK) {
        delivery->link_text[head->size] = '\0';
        return make_link(delivery->disk_fd, delivery->path, delivery->link_text) &&
               (!head->is_stamped || set_time(delivery, delivery->path, time));
    }
    AUTO_FD int file = fd_take(&delivery->file);
    return (!head->is_stamped || fchmod(file, (mode_t)head->mode & 0777) == 0) &&
           futimens(file, (const struct timespec[]){time, time}) == 0;
}

static bool begin_dir(struct delivery *delivery)
{
    const struct wire_file *head = &delivery->head;
    if (head->is_stamped)
        POOL_PUSH(&delivery->pool, &delivery->dirs,
                  (struct delivered_dir){pool_strdup(&delivery->pool, delivery->path),
                                         (mode_t)head->mode & 0777, time_of(head)});
    return make_dir(delivery->disk_fd, delivery->path);
}

/* The workspace is new and links come last, so there is none for a path to follow. */
static bool begin_file(struct delivery *delivery, struct frame *frame)
{
    struct wire_file *head = &delivery->head;
    if (delivery->bytes_left > 0 || !frame_take(frame, NUMBERS(head)) ||
        frame->payload.len >= sizeof delivery->path ||
        (head->kind == FILE_LINK ? head->size >= PATH_MAX : delivery->has_links))
        return false;
    *(char *)mempcpy(delivery->path, frame->payload.data, frame->payload.len) = '\0';
    if (head->kind == FILE_DIR)
        return begin_dir(delivery);
    delivery->bytes_left = head->size;
    delivery->has_links = head->kind == FILE_LINK;
    if (head->kind == FILE_LINK)
        return finish_if_whole(delivery);
    if (!delivery->time.tv_sec && clock_gettime(CLOCK_REALTIME_COARSE, &delivery->time) != 0)
        return false;
    if (frame->channel == CHANNEL_INPUT)
        POOL_PUSH(&delivery->pool, &delivery->inputs,
                  (struct kept_input){pool_strdup(&delivery->pool, delivery->path)});
    delivery->file = make_file(delivery->disk_fd, delivery->path, (mode_t)head->mode & 0777);
    return delivery->file >= 0 && finish_if_whole(delivery);
}

static bool add_content(struct delivery *delivery, struct bytes content)
{
    const int64_t at = delivery->head.size - delivery->bytes_left;
    if (content.len == 0 || (int64_t)content.len > delivery->bytes_left)
        return false;
    delivery->bytes_left -= (int64_t)content.len;
    if (delivery->head.kind == FILE_LINK)
        memcpy(delivery->link_text + at, content.data, content.len);
    else if (!fd_write_all(delivery->file, content.data, content.len))
        return false;
    return finish_if_whole(delivery);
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

static int compare_backwards(const void *a, const void *b)
{
    return strcmp(((const struct delivered_dir *)b)->path, ((const struct delivered_dir *)a)->path);
}

/* Each before its parent, whose mode may shut the agent out. */
static bool stamp_dirs(struct delivery *delivery)
{
    struct delivered_dir *dirs = delivery->dirs.items;
    if (delivery->dirs.count > 1)
        qsort(dirs, delivery->dirs.count, sizeof *dirs, compare_backwards);
    for (size_t i = 0; i < delivery->dirs.count; i++)
        if (!set_time(delivery, dirs[i].path, dirs[i].time) ||
            fchmodat(delivery->disk_fd, dirs[i].path, dirs[i].mode, 0) != 0)
            return false;
    return true;
}

bool delivery_is_whole(const struct delivery *delivery)
{
    return delivery->bytes_left == 0 && delivery->argv.count > 0 && delivery->env.count > 0;
}

void delivery_restart(struct delivery *delivery)
{
    delivery->argv = delivery->env = (struct strings){0};
    delivery->time = (struct timespec){0};
}

bool delivery_finish(struct delivery *delivery)
{
    errno = EPROTO;
    return delivery_is_whole(delivery) && make_dir(delivery->disk_fd, "out") &&
           inputs_note(&delivery->inputs, delivery->disk_fd) && stamp_dirs(delivery);
}
