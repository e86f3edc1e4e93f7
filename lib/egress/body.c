#include "egress/body.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE_DIGITS_MAX = 12 };

struct body_reader body_reader_start(bool is_chunked, int64_t len)
{
    if (is_chunked)
        return (struct body_reader){BODY_CHUNK_SIZE, true};
    return (struct body_reader){len > 0 ? BODY_DATA : BODY_DONE, false, len};
}

static size_t read_data(struct body_reader *reader, struct bytes input, struct buf *out)
{
    const size_t count = (size_t)MIN((int64_t)input.len, reader->left);
    buf_add(out, input.data, count);
    reader->left -= (int64_t)count;
    if (reader->left == 0)
        reader->state = reader->is_chunked ? BODY_CHUNK_END : BODY_DONE;
    return count;
}

/* A line is a size where one is due, and otherwise empty. Returns 0 until it is all there. */
static size_t read_line(struct body_reader *reader, struct bytes input)
{
    const bool wants_size = reader->state == BODY_CHUNK_SIZE;
    char digits[SIZE_DIGITS_MAX + 1] = "";
    size_t len = 0;
    for (;
         wants_size && len < MIN(input.len, SIZE_DIGITS_MAX) && isxdigit((uint8_t)input.data[len]);
         len++)
        digits[len] = input.data[len];
    if (input.len < len + 2)
        return 0;
    if (memcmp(input.data + len, "\r\n", 2) != 0 || (wants_size && len == 0)) {
        reader->state = BODY_BROKEN;
        return 0;
    }
    reader->left = strtoll(digits, NULL, 16);
    if (wants_size)
        reader->state = reader->left > 0 ? BODY_DATA : BODY_LAST_LINE;
    else
        reader->state = reader->state == BODY_CHUNK_END ? BODY_CHUNK_SIZE : BODY_DONE;
    return len + 2;
}

size_t body_read(struct body_reader *reader, struct bytes input, struct buf *out)
{
    size_t used = 0;
    while (used < input.len && reader->state != BODY_DONE && reader->state != BODY_BROKEN) {
        const struct bytes rest = {input.data + used, input.len - used};
        const size_t count =
            reader->state == BODY_DATA ? read_data(reader, rest, out) : read_line(reader, rest);
        if (count == 0)
            break;
        used += count;
    }
    return used;
}
