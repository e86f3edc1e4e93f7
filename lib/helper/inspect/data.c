#include "helper/inspect/data.h"

#include <string.h>
#include <unistd.h>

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
    if (offset < 0 || len < 0 || len > DATA_PIECE_BYTES_MAX || offset > file->size - len ||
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
