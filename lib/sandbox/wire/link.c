#include "sandbox/wire/link.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

#include "core/base/clock.h"

struct link link_new(int from, int to)
{
    const int64_t now = steady_ms();
    return (struct link){from,
                         to,
                         .heard_ms = now,
                         .spoke_ms = now,
                         .heartbeat_ms = WIRE_HEARTBEAT_MS,
                         .silence_ms = WIRE_SILENCE_MS};
}

void link_free(struct link *link)
{
    buf_free(&link->inbox);
    buf_free(&link->outbox);
    link->taken = 0;
}

bool link_read(struct link *link)
{
    struct buf *inbox = &link->inbox;
    if (link->is_closed || link->is_garbled)
        return false;
    buf_drop_front(inbox, link->taken);
    link->taken = 0;
    ssize_t count = read(link->from, buf_reserve(inbox, FRAME_CHUNK_BYTES), FRAME_CHUNK_BYTES);
    if (count <= 0) {
        link->is_closed = count == 0 || errno != EAGAIN;
        return link->is_closed;
    }
    buf_resize(inbox, inbox->len + (size_t)count);
    link->heard_ms = steady_ms();
    return true;
}

/* If writing fails, reading will: and that first gives what had arrived. */
bool link_write(struct link *link)
{
    ssize_t count = link->outbox.len ? write(link->to, link->outbox.data, link->outbox.len) : 0;
    buf_drop_front(&link->outbox, (size_t)MAX(count, 0));
    return count > 0;
}

static uint64_t decode(const char *at, size_t size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | (unsigned char)at[size];
    return value;
}

static void encode(struct buf *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buf_add_char(out, (char)(value >> 8 * i));
}

bool link_next(struct link *link, struct frame *frame)
{
    const size_t left = link->inbox.len - link->taken;
    if (left < FRAME_HEADER_BYTES)
        return false;
    const char *header = link->inbox.data + link->taken;
    const size_t len = decode(header + 4, 4);
    const size_t tag_len = link->heard_tags.is_on ? TAG_BYTES : 0;
    link->is_garbled |= len > FRAME_PAYLOAD_MAX;
    if (link->is_garbled || left - FRAME_HEADER_BYTES < len + tag_len)
        return false;
    const struct bytes whole = {header, FRAME_HEADER_BYTES + len};
    link->is_garbled =
        tag_len && decode(header + whole.len, tag_len) != tagger_next(&link->heard_tags, whole);
    if (link->is_garbled)
        return false;
    *frame = (struct frame){(unsigned)decode(header, 2),
                            (unsigned)decode(header + 2, 2),
                            {header + FRAME_HEADER_BYTES, len}};
    link->taken += whole.len + tag_len;
    return true;
}

bool link_is_busy(const struct link *link)
{
    return link->outbox.len >= FRAME_CHUNK_BYTES;
}

bool link_is_silent(const struct link *link)
{
    return steady_ms() - link->heard_ms >= link->silence_ms;
}

int64_t link_keep_alive(struct link *link)
{
    if (steady_ms() - link->spoke_ms >= link->heartbeat_ms) {
        link->spoke_ms = steady_ms();
        if (link->outbox.len == 0)
            link_put_plain(link, FRAME_HEARTBEAT);
    }
    return link->spoke_ms + link->heartbeat_ms;
}

void link_put(struct link *link, enum frame_type type, enum wire_channel channel,
              const void *numbers, size_t size, struct bytes text)
{
    const size_t start = link->outbox.len;
    encode(&link->outbox, type, 2);
    encode(&link->outbox, channel, 2);
    encode(&link->outbox, size + text.len, 4);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t number;
        memcpy(&number, (const char *)numbers + at, sizeof number);
        encode(&link->outbox, number, sizeof number);
    }
    buf_add(&link->outbox, text.data, text.len);
    const struct bytes whole = {link->outbox.data + start, link->outbox.len - start};
    if (link->spoken_tags.is_on)
        encode(&link->outbox, tagger_next(&link->spoken_tags, whole), TAG_BYTES);
}

bool link_send_key(struct link *link)
{
    struct tagger *tagger = &link->spoken_tags;
    if (getrandom(tagger->key, sizeof tagger->key, 0) != sizeof tagger->key)
        return false;
    link_put(link, FRAME_KEY, 0, NUMBERS(&tagger->key), (struct bytes){0});
    return tagger->is_on = true;
}

bool link_take_key(struct link *link, const struct frame *frame)
{
    struct tagger *tagger = &link->heard_tags;
    if (tagger->is_on || frame->payload.len != sizeof tagger->key)
        return false;
    for (size_t i = 0; i < LEN(tagger->key); i++)
        tagger->key[i] = decode(frame->payload.data + i * sizeof(uint64_t), sizeof(uint64_t));
    return tagger->is_on = true;
}

void link_put_plain(struct link *link, enum frame_type type)
{
    link_put(link, type, 0, NULL, 0, (struct bytes){0});
}

void link_put_each(struct link *link, enum frame_type type, enum wire_channel channel,
                   const struct strings *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        link_put(link, type, channel, NULL, 0, bytes_of(texts->items[i]));
}

bool frame_take(struct frame *frame, void *numbers, size_t size)
{
    struct bytes *payload = &frame->payload;
    if (payload->len < size)
        return false;
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        if (decode(payload->data + at, sizeof(uint64_t)) > FRAME_NUMBER_MAX)
            return false;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        const uint64_t number = decode(payload->data + at, sizeof number);
        memcpy((char *)numbers + at, &number, sizeof number);
    }
    *payload = (struct bytes){payload->data + size, payload->len - size};
    return true;
}

bool wake_on_change(int epoll, int fd)
{
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLET};
    return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

void await_change(int epoll, int64_t deadline_ms)
{
    struct epoll_event events[16];
    (void)epoll_wait(epoll, events, LEN(events), poll_timeout_until(deadline_ms));
}
