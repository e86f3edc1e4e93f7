/* The start and the end of a stream of any length, in bounded memory. */
#pragma once

#include "core/secret/table.h"

/* Set the first three, and leave the rest zero. */
struct clip {
    size_t head_max;
    size_t tail_max;
    const struct secret_table *secrets; /* what a cut must not halve, or NULL */
    size_t shown; /* how much of the start cannot be taken back; at most clip_sure_len */
    struct buf head;
    struct buf tail; /* a ring, once it is full */
    size_t oldest;   /* where in the ring it starts */
    int64_t total;
};

/* One from which clip_write can take up to `limit` bytes. */
struct clip clip_open(size_t limit, const struct secret_table *secrets);
void clip_free(struct clip *clip);
#define AUTO_CLIP CLEANUP(clip_free)

void clip_add(struct clip *clip, struct bytes data);

/* Appends the whole stream if it has at most `limit` bytes. Otherwise it appends at most that many,
 * half from each end, around a line that says how many are missing. Each cut is at a line's end if
 * one is near, and never inside a UTF-8 character. A secret that a cut would halve is left out,
 * since what masks secrets later would not know the half. */
void clip_write(const struct clip *clip, size_t limit, struct buf *out);
/* How much of a stream's start may be shown before clip_write, with this limit or a higher. */
size_t clip_sure_len(size_t limit);

/* Appends the last `tail_max` bytes that came after the head. */
void clip_write_tail(const struct clip *clip, struct buf *out);
