#include "helper/inspect/data.h"

#include <string.h>
#include <unistd.h>

#define NPY_MARK "\x93NUMPY"
#define SQLITE_MARK "SQLite format 3"

const char *data_media_type(const struct specimen *specimen)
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
        if (specimen_begins(specimen, marks[i].name))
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

bool data_read(const struct specimen *specimen, int64_t offset, int64_t len, struct buf *out)
{
    if (offset < 0 || len < 0 || len > DATA_PIECE_BYTES_MAX || offset > specimen->size - len ||
        pread(specimen->fd, buf_reserve(out, (size_t)len), (size_t)len, offset) != len)
        return false;
    buf_resize(out, out->len + (size_t)len);
    return true;
}

bool data_read_footer(const struct specimen *specimen, int64_t mark_len, struct buf *out)
{
    enum { LENGTH_BYTES = 4 };
    const int64_t length_at = specimen->size - mark_len - LENGTH_BYTES;
    AUTO_BUF struct buf length = {0};
    if (!data_read(specimen, length_at, LENGTH_BYTES, &length))
        return false;
    const int64_t len = (int64_t)data_number(buf_bytes(&length), 0, LENGTH_BYTES);
    return data_read(specimen, length_at - len, len, out);
}

/* Whether the header, a Python dictionary, has that text. One too long to see might. */
static bool npy_header_has(const struct specimen *specimen, const char *text)
{
    enum { VERSION_AT = 6, LENGTH_AT = 8 };
    const struct bytes head = specimen->head;
    const size_t width = data_number(head, VERSION_AT, 1) == 1 ? 2 : 4;
    const uint64_t end = LENGTH_AT + width + data_number(head, LENGTH_AT, width);
    return end > head.len || memmem(head.data, end, text, strlen(text));
}

bool data_has_wide_text(const struct specimen *specimen)
{
    enum { SQLITE_ENCODING_AT = 59, SQLITE_UTF8 = 1 };
    if (specimen_begins(specimen, NPY_MARK))
        return npy_header_has(specimen, "'<U") || npy_header_has(specimen, "'>U");
    return specimen_begins(specimen, SQLITE_MARK) &&
           data_number(specimen->head, SQLITE_ENCODING_AT, 1) > SQLITE_UTF8;
}

static bool is_pickle(const struct specimen *specimen)
{
    const uint64_t protocol = data_number(specimen->head, 1, 1);
    AUTO_BUF struct buf last = {0};
    return specimen_begins(specimen, "\x80") && protocol >= 2 && protocol <= 5 &&
           data_read(specimen, specimen->size - 1, 1, &last) && *last.data == '.';
}

void check_data(const struct specimen *specimen)
{
    /* By itself a pickle has a type that no contract lists by default. Here it hides in one. */
    if ((specimen->depth > 0 && is_pickle(specimen)) ||
        (specimen_begins(specimen, NPY_MARK) && npy_header_has(specimen, "'|O")))
        specimen_note(specimen, HAZARD_ACTIVE, "holds a pickle, which runs code when it is loaded");

    const bool is_parquet = strcmp(specimen->media_type, MEDIA_PARQUET) == 0;
    if (!is_parquet && strcmp(specimen->media_type, MEDIA_ARROW) != 0)
        return;
    struct secret_watch watch = secret_watch_begin(specimen);
    const bool is_seen = is_parquet ? parquet_search(&watch) : arrow_search(&watch);
    secret_watch_end(&watch);
    if (!is_seen && !*specimen->examination->verdict.findings[HAZARD_BOMB])
        specimen_note(specimen, HAZARD_UNREADABLE, "is a table that cannot be read to its end");
}
