#include "helper/egress/body.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "helper/egress/request.h"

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
        reader->state = reader->left > 0 ? BODY_DATA : BODY_TRAILERS;
    else
        reader->state = BODY_CHUNK_SIZE;
    return len + 2;
}

static bool keep_trailer(struct body_reader *reader, char *line)
{
    static const char *const checksums[] = {"content-digest", "repr-digest", "content-md5",
                                            "x-amz-trailer-signature"};
    static const char aws_prefix[] = "x-amz-checksum-";
    const size_t len = strlen(reader->trailers);
    const size_t room = sizeof reader->trailers - len;
    struct pair trailer;
    return header_parse(line, &trailer) &&
           (header_is_among(trailer.name, NAMES(checksums)) ||
            strncasecmp(trailer.name, aws_prefix, strlen(aws_prefix)) == 0) &&
           (size_t)snprintf(reader->trailers + len, room, "%s: %s\n", trailer.name, trailer.value) <
               room;
}

/* Returns 0 until the line is all there. An empty one ends the body. */
static size_t read_trailer(struct body_reader *reader, struct bytes input)
{
    char line[sizeof reader->trailers] = "";
    const char *end = memmem(input.data, MIN(input.len, sizeof line), "\r\n", 2);
    if (!end && input.len < sizeof line)
        return 0;
    const size_t len = end ? (size_t)(end - input.data) : 0;
    memcpy(line, input.data, len);
    if (!end || (len > 0 && (strlen(line) != len || !keep_trailer(reader, line)))) {
        reader->state = BODY_BROKEN;
        return 0;
    }
    if (len == 0)
        reader->state = BODY_DONE;
    return len + 2;
}

size_t body_read(struct body_reader *reader, struct bytes input, struct buf *out)
{
    size_t used = 0;
    while (used < input.len && reader->state != BODY_DONE && reader->state != BODY_BROKEN) {
        const struct bytes rest = {input.data + used, input.len - used};
        const size_t count = reader->state == BODY_DATA       ? read_data(reader, rest, out)
                             : reader->state == BODY_TRAILERS ? read_trailer(reader, rest)
                                                              : read_line(reader, rest);
        if (count == 0)
            break;
        used += count;
    }
    return used;
}
