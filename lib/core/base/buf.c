#include "core/base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

bool bytes_equal(struct bytes left, struct bytes right)
{
    return left.len == right.len && bytes_start_with(left, right);
}

bool bytes_start_with(struct bytes text, struct bytes prefix)
{
    return prefix.len == 0 ||
           (text.len >= prefix.len && memcmp(text.data, prefix.data, prefix.len) == 0);
}

struct bytes bytes_take_line(struct bytes *rest)
{
    const char *newline = memchr(rest->data, '\n', rest->len);
    const struct bytes line = {rest->data, newline ? (size_t)(newline - rest->data) : rest->len};
    const size_t taken = line.len + (newline != NULL);
    *rest = (struct bytes){rest->data + taken, rest->len - taken};
    return line;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

char *buf_reserve(struct buf *buf, size_t count)
{
    if (!buf->data || buf->capacity - buf->len <= count) {
        buf->capacity = MAX(buf->len + count + 1, 2 * buf->capacity + 64);
        buf->data = must_realloc(buf->data, buf->capacity);
        buf->data[buf->len] = '\0';
    }
    return buf->data + buf->len;
}

void buf_resize(struct buf *buf, size_t len)
{
    buf->len = len;
    if (buf->data)
        buf->data[len] = '\0';
}

void buf_add(struct buf *buf, const void *data, size_t len)
{
    if (len == 0)
        return;
    memcpy(buf_reserve(buf, len), data, len);
    buf_resize(buf, buf->len + len);
}

void buf_add_char(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (len <= 0)
        return;
    va_start(args, format);
    (void)vsnprintf(buf_reserve(buf, (size_t)len), (size_t)len + 1, format, args);
    va_end(args);
    buf->len += (size_t)len;
}

void buf_drop_front(struct buf *buf, size_t count)
{
    if (count == 0)
        return;
    memmove(buf->data, buf->data + count, buf->len - count);
    buf_resize(buf, buf->len - count);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

struct bytes buf_bytes(const struct buf *buf)
{
    return (struct bytes){buf_text(buf), buf->len};
}

struct bytes buf_keep(struct buf *buf, struct pool *pool)
{
    if (!buf->data)
        return bytes_of("");
    struct bytes kept = {pool_adopt(pool, must_realloc(buf->data, buf->len + 1), free), buf->len};
    *buf = (struct buf){0};
    return kept;
}
