#include "helper/inspect/data.h"

#include <archive.h>
#include <string.h>
#include <unistd.h>

#define PIECE_BYTES_MAX (128 * MIB)
#define NPY_MARK "\x93NUMPY"
#define SQLITE_MARK "SQLite format 3"

const char *data_media_type(const struct inspected_file *file)
{
    static const struct pair marks[] = {
        {"PAR1", MEDIA_PARQUET},
        {"ARROW1", MEDIA_ARROW},
        {NPY_MARK, MEDIA_NPY},
        {SQLITE_MARK, MEDIA_SQLITE},
        {"\x37\x7f\x06\x82", MEDIA_SQLITE_WAL},
        {"\x37\x7f\x06\x83", MEDIA_SQLITE_WAL},
    };
    for (size_t i = 0; i < LEN(marks); i++)
        if (file_begins(file, marks[i].name))
            return marks[i].value;
    return NULL;
}

uint64_t data_number(struct bytes data, uint64_t at, size_t size)
{
    uint64_t number = 0;
    while (at <= data.len && size <= data.len - at && size > 0)
        number = number << 8 | (uint8_t)data.data[at + --size];
    return number;
}

bool data_read(const struct inspected_file *file, int64_t offset, int64_t len, struct buf *out)
{
    if (offset < 0 || len < 0 || len > PIECE_BYTES_MAX || offset > file->size - len ||
        pread(file->fd, buf_reserve(out, (size_t)len), (size_t)len, offset) != len)
        return false;
    buf_resize(out, out->len + (size_t)len);
    return true;
}

bool data_read_footer(const struct inspected_file *file, int64_t mark_len, struct buf *out)
{
    enum { LENGTH_BYTES = 4 };
    const int64_t length_at = file->size - mark_len - LENGTH_BYTES;
    AUTO_BUF struct buf length = {0};
    if (!data_read(file, length_at, LENGTH_BYTES, &length))
        return false;
    const int64_t len = (int64_t)data_number(buf_bytes(&length), 0, LENGTH_BYTES);
    return data_read(file, length_at - len, len, out);
}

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
    if (!count(watch, (int64_t)size) || size > PIECE_BYTES_MAX)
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

/* Whether the header, a Python dictionary, has that text. One too long to see might. */
static bool npy_header_has(const struct inspected_file *file, const char *text)
{
    enum { VERSION_AT = 6, LENGTH_AT = 8 };
    const struct bytes head = file->head;
    const size_t width = data_number(head, VERSION_AT, 1) == 1 ? 2 : 4;
    const uint64_t end = LENGTH_AT + width + data_number(head, LENGTH_AT, width);
    return end > head.len || memmem(head.data, end, text, strlen(text));
}

bool data_has_wide_text(const struct inspected_file *file)
{
    enum { SQLITE_ENCODING_AT = 59, SQLITE_UTF8 = 1 };
    if (file_begins(file, NPY_MARK))
        return npy_header_has(file, "'<U") || npy_header_has(file, "'>U");
    return file_begins(file, SQLITE_MARK) &&
           data_number(file->head, SQLITE_ENCODING_AT, 1) > SQLITE_UTF8;
}

static bool is_pickle(const struct inspected_file *file)
{
    const uint64_t protocol = data_number(file->head, 1, 1);
    AUTO_BUF struct buf last = {0};
    return file_begins(file, "\x80") && protocol >= 2 && protocol <= 5 &&
           data_read(file, file->size - 1, 1, &last) && *last.data == '.';
}

void check_data(const struct inspected_file *file)
{
    /* By itself a pickle has a type that no contract lists by default. Here it hides in one. */
    if ((file->depth > 0 && is_pickle(file)) ||
        (file_begins(file, NPY_MARK) && npy_header_has(file, "'|O")))
        file_note(file, HAZARD_ACTIVE, "holds a pickle, which runs code when it is loaded");

    const bool is_parquet = strcmp(file->media_type, MEDIA_PARQUET) == 0;
    if (!is_parquet && strcmp(file->media_type, MEDIA_ARROW) != 0)
        return;
    struct secret_watch watch = secret_watch_begin(file);
    const bool is_seen = is_parquet ? parquet_search(&watch) : arrow_search(&watch);
    secret_watch_end(&watch);
    if (!is_seen && !*file->examination->verdict.findings[HAZARD_BOMB])
        file_note(file, HAZARD_UNREADABLE, "is a table that cannot be read to its end");
}
