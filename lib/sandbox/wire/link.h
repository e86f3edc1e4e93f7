/* Frames over descriptors that do not block. Whatever arrives, memory stays bounded. */
#pragma once

#include "core/base/buf.h"
#include "core/base/list.h"
#include "sandbox/wire/frames.h"
#include "sandbox/wire/tag.h"

struct frame {
    unsigned type;
    unsigned channel;
    struct bytes payload; /* lasts until the next link_read */
};

struct link {
    int from;
    int to;
    struct buf inbox;
    size_t taken;
    struct buf outbox;
    int64_t heard_ms; /* on the steady clock */
    int64_t spoke_ms;
    int64_t heartbeat_ms; /* how often it speaks */
    int64_t silence_ms;   /* and how long the other side may not */
    bool is_closed;       /* nothing more will arrive */
    bool is_garbled;      /* what arrived is no frame */
    struct tagger heard_tags;
    struct tagger spoken_tags;
};

struct link link_new(int from, int to);
void link_free(struct link *link);

/* Each returns whether it moved anything. Take every frame between one read and the next. */
bool link_read(struct link *link);
bool link_write(struct link *link);
MUST_USE bool link_next(struct link *link, struct frame *frame);

/* Sends a FRAME_KEY, and a tag after every later frame. False with errno set. */
MUST_USE bool link_send_key(struct link *link);
/* From then on, a frame without its tag garbles the link. False if the key breaks the rules. */
MUST_USE bool link_take_key(struct link *link, const struct frame *frame);

/* Whether to wait with whatever can wait. */
bool link_is_busy(const struct link *link);
bool link_is_silent(const struct link *link);
/* Sends a heartbeat if one is due, and returns when to call again. */
int64_t link_keep_alive(struct link *link);

/* A struct of int64_t, for the two arguments that follow. */
#define NUMBERS(pointer) (pointer), sizeof *(pointer)

void link_put(struct link *link, enum frame_type type, enum wire_channel channel,
              const void *numbers, size_t size, struct bytes text);
void link_put_plain(struct link *link, enum frame_type type);
/* A frame for each text. */
void link_put_each(struct link *link, enum frame_type type, enum wire_channel channel,
                   const struct strings *texts);
/* Takes the numbers off the front of the payload. False if it is short, or one is out of range. */
MUST_USE bool frame_take(struct frame *frame, void *numbers, size_t size);

/* Makes `epoll` readable whenever `fd` changes. So move all that can be moved before waiting. */
MUST_USE bool wake_on_change(int epoll, int fd);
/* Waits for that, until `deadline_ms` on the steady clock. */
void await_change(int epoll, int64_t deadline_ms);
