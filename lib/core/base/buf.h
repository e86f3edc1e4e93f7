/* Runs of bytes: `struct bytes` borrows, `struct buf` owns and grows. */
#pragma once

#include "core/base/pool.h"

struct bytes {
    const char *data; /* NULL: absent, which is not the same as empty */
    size_t len;
};

struct buf {
    char *data; /* NUL-terminated, once anything was added */
    size_t len;
    size_t capacity;
};

struct bytes bytes_of(const char *text);
bool bytes_equal(struct bytes left, struct bytes right);
bool bytes_start_with(struct bytes text, struct bytes prefix);
/* Takes a line off the front of `rest`, and returns it without its line feed. */
struct bytes bytes_take_line(struct bytes *rest);

void buf_free(struct buf *buf);
#define AUTO_BUF CLEANUP(buf_free)

/* Room for `count` more bytes. Write there, then give the new length to buf_resize. */
char *buf_reserve(struct buf *buf, size_t count) __attribute__((returns_nonnull));
void buf_resize(struct buf *buf, size_t len);

void buf_add(struct buf *buf, const void *data, size_t len);
void buf_add_char(struct buf *buf, char c);
void buf_add_text(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_drop_front(struct buf *buf, size_t count);

const char *buf_text(const struct buf *buf) __attribute__((returns_nonnull));
struct bytes buf_bytes(const struct buf *buf);

/* Hands the content to the pool, and leaves the buffer empty. */
struct bytes buf_keep(struct buf *buf, struct pool *pool);
