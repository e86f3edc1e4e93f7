#include "core/json/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"

void source_init(struct source *source, struct strings paths)
{
    static const char *only_stdin[] = {"-", NULL};
    *source = (struct source){.paths = paths.count ? paths : (struct strings){only_stdin, 1},
                              .fd = -1,
                              .stop_fd = -1,
                              .empty_at_ms = unix_ms()};
}

void source_free(struct source *source)
{
    if (!source->name)
        source->fd = -1;
    fd_close(&source->fd);
    stream_free(&source->stream);
}

bool source_reads_stdin(const struct source *source)
{
    return strings_have(&source->paths, "-") || strings_have(&source->paths, "/dev/stdin");
}

bool source_has_more(const struct source *source)
{
    return source->next_path < source->paths.count ||
           (source->fd >= 0 && source->stream.scan.len > 0);
}

/* So that a later write fails, and does not lie unread. Returns whether one came just before. */
static bool close_to_writers(const struct source *source)
{
    int count = 0;
    (void)shutdown(source->fd, SHUT_RD);
    if (ioctl(source->fd, FIONREAD, &count) == 0 && count > 0)
        return true;
    AUTO_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    (void)dup3(nothing, source->fd, O_CLOEXEC);
    return false;
}

static bool open_next(struct source *source)
{
    const char *path = source->paths.items[source->next_path++];
    source->name = strcmp(path, "-") == 0 ? NULL : path;
    /* Not blocking, so that waiting for a FIFO's writer can be cancelled. */
    source->fd =
        source->name ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : STDIN_FILENO;
    source->has_items = false;
    stream_init(&source->stream);
    return source->fd >= 0;
}

static bool await_input(struct source *source, struct source_item *item)
{
    enum { INPUT, STOP };
    const bool is_in_document = source->stream.scan.len > 0;
    struct pollfd fds[] = {
        [INPUT] = {source->fd, POLLIN}, [STOP] = {is_in_document ? -1 : source->stop_fd, POLLIN}};
    if (poll(&fds[INPUT], 1, 0) > 0)
        return true;
    const int64_t began_ms = steady_ms();
    int timeout_ms;
    do
        timeout_ms = source->deadline_ms ? poll_timeout_until(source->deadline_ms) : -1;
    while (!cancel_poll(fds, LEN(fds), timeout_ms) && !cancel_cause() && timeout_ms != 0);
    item->waited_ms += steady_ms() - began_ms;
    if (!is_in_document)
        source->empty_at_ms = unix_ms();
    return fds[INPUT].revents || (fds[STOP].revents && close_to_writers(source));
}

static bool read_more(struct source *source, struct source_item *item)
{
    const size_t size = 64 * KIB;
    AUTO_FREE char *chunk = must_malloc(size);
    ssize_t count = read(source->fd, chunk, size);
    if (count < 0)
        return errno == EINTR || errno == EAGAIN;
    item->bytes_read += (size_t)count;
    stream_feed(&source->stream, (struct bytes){chunk, (size_t)count});
    return true;
}

static const char *display_name(const struct source *source)
{
    return source->name ? source->name : "standard input";
}

static enum source_event unreadable(struct source *source, struct source_item *item)
{
    error_set_errno(&item->err, REASON_BAD_INPUT, "cannot read %s", display_name(source));
    source_free(source);
    return SOURCE_ITEM;
}

static enum source_event deliver(struct source *source, struct source_item *item)
{
    source->has_items = true;
    (void)snprintf(item->place, sizeof item->place, "%.200s%sline %" PRId64,
                   source->name ? source->name : "", source->name ? ": " : "", item->line);
    item->sent_after_ms = source->empty_at_ms;
    if (!item->doc && source->name)
        error_prefix(&item->err, "%s", source->name);
    return SOURCE_ITEM;
}

enum source_event source_next(struct source *source, struct source_item *item)
{
    *item = (struct source_item){0};
    for (;;) {
        if (source->fd < 0 && source->next_path == source->paths.count)
            return SOURCE_END;
        if (source->fd < 0 && !open_next(source))
            return unreadable(source, item);

        switch (stream_next(&source->stream, item)) {
        case STREAM_DOCUMENT:
        case STREAM_BAD:
            return deliver(source, item);
        case STREAM_NEEDS_INPUT:
            if (!await_input(source, item))
                return SOURCE_END;
            if (!read_more(source, item))
                return unreadable(source, item);
            break;
        case STREAM_END:
            source_free(source);
            if (source->has_items)
                break;
            error_set(&item->err, REASON_BAD_INPUT,
                      "%s is empty; if a tool comes before this one, see its message",
                      display_name(source));
            return SOURCE_EMPTY;
        }
    }
}
