/* The compressed pieces of a table. */
#include <archive.h>

#include "helper/inspect/data.h"

static bool count(const struct secret_watch *watch, int64_t bytes)
{
    const struct inspected_file *file = watch->file;
    return file_expand(file, bytes, file->examination->examiner->max_expanded_bytes);
}

bool watch_frame(struct secret_watch *watch, struct bytes piece)
{
    AUTO_ARCHIVE struct archive *archive = archive_reader_new(true);
    struct archive_entry *entry;
    if (!archive || archive_read_open_memory(archive, piece.data, piece.len) != ARCHIVE_OK ||
        archive_filter_count(archive) < 2) /* no filter knew it */
        return false;
    const int outcome = archive_read_next_header(archive, &entry);
    if (outcome != ARCHIVE_OK)
        return outcome == ARCHIVE_EOF;
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    for (la_ssize_t len; (len = archive_read_data(archive, room, CHUNK_BYTES)) != 0;) {
        if (len < 0 || !count(watch, len))
            return false;
        secret_watch_feed(watch, (struct bytes){room, (size_t)len});
    }
    return true;
}

/* One of Snappy's elements: `len` bytes that follow it, or that lie `distance` back. */
struct element {
    bool is_literal;
    size_t len;
    size_t distance;
};

static struct element read_element(struct bytes piece, size_t *at)
{
    enum { LITERAL, NEAR_COPY, COPY, FAR_COPY, SHORT_LITERAL_MAX = 59 };
    const unsigned tag = (uint8_t)piece.data[(*at)++];
    const unsigned kind = tag & 3;
    const size_t rest = tag >> 2;
    const size_t width = kind == FAR_COPY           ? 4
                         : kind != LITERAL          ? kind
                         : rest > SHORT_LITERAL_MAX ? rest - SHORT_LITERAL_MAX
                                                    : 0;
    const size_t number = data_number(piece, *at, width);
    *at += width;
    if (kind == LITERAL)
        return (struct element){true, (width ? number : rest) + 1};
    if (kind == NEAR_COPY)
        return (struct element){false, (rest & 7) + 4, rest >> 3 << 8 | number};
    return (struct element){false, rest + 1, number};
}

/* libarchive has no Snappy, which is Parquet's default. */
bool watch_snappy(struct secret_watch *watch, struct bytes piece)
{
    size_t at = 0;
    uint64_t size = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 35; shift += 7) {
        byte = (unsigned)data_number(piece, at++, 1);
        size |= (uint64_t)(byte & 0x7f) << shift;
    }
    if (!count(watch, (int64_t)size) || size > DATA_PIECE_BYTES_MAX)
        return false;
    AUTO_FREE char *out = must_malloc(size + 1);
    size_t len = 0;
    while (at < piece.len) {
        const struct element element = read_element(piece, &at);
        if (at > piece.len || element.len > size - len ||
            (element.is_literal ? element.len > piece.len - at
                                : element.distance == 0 || element.distance > len))
            return false;
        const char *from = element.is_literal ? piece.data + at : out + len - element.distance;
        for (size_t i = 0; i < element.len; i++) /* a copy may overlap itself */
            out[len++] = from[i];
        at += element.is_literal ? element.len : 0;
    }
    for (at = 0; at < len; at += CHUNK_BYTES)
        secret_watch_feed(watch, (struct bytes){out + at, MIN(len - at, CHUNK_BYTES)});
    return len == size;
}
