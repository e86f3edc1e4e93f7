/* Arrow's file format, which is Feather: its footer lists the batches, and each of those its
 * buffers. Both are FlatBuffers, and the numbers of fields are those of File.fbs and Message.fbs.
 */
#include "helper/inspect/data.h"

enum { FOOTER_DICTIONARIES = 2, FOOTER_BATCHES = 3, MESSAGE_HEADER = 2, DICTIONARY_BATCH = 1 };
enum { BATCH_BUFFERS = 2, BATCH_COMPRESSION = 3 };
enum { BLOCK_BYTES = 24, BUFFER_BYTES = 16 };

struct vector {
    uint64_t at;
    uint64_t count;
};

/* Where the table or vector that a field of `table` points to begins, or 0. */
static uint64_t follow(struct bytes flat, uint64_t table, unsigned field)
{
    const uint64_t vtable = table - (uint64_t)(int64_t)(int32_t)data_number(flat, table, 4);
    const uint64_t slot = 4 + 2 * field;
    const uint64_t offset =
        slot < data_number(flat, vtable, 2) ? data_number(flat, vtable + slot, 2) : 0;
    return table && offset ? table + offset + data_number(flat, table + offset, 4) : 0;
}

static bool read_vector(struct bytes flat, uint64_t at, size_t item_bytes, struct vector *out)
{
    *out = (struct vector){at + 4, at ? data_number(flat, at, 4) : 0};
    return out->at + out->count * item_bytes <= flat.len;
}

/* It starts with its length when unpacked, or with -1 if it was not packed. */
static bool search_buffer(struct secret_watch *watch, int64_t at, int64_t len)
{
    AUTO_BUF struct buf buffer = {0};
    if (!data_read(watch->file, at, len, &buffer))
        return false;
    const uint64_t unpacked_len = data_number(buf_bytes(&buffer), 0, 8);
    return unpacked_len == 0 || unpacked_len == UINT64_MAX ||
           watch_frame(watch, (struct bytes){buffer.data + 8, buffer.len - 8});
}

static bool search_block(struct secret_watch *watch, uint64_t at, uint64_t len, bool is_dictionary)
{
    AUTO_BUF struct buf message = {0};
    if (!data_read(watch->file, (int64_t)at, (int64_t)len, &message))
        return false;
    const struct bytes flat = buf_bytes(&message);
    const uint64_t root = data_number(flat, 0, 4) == UINT32_MAX ? 8 : 4; /* past its length */
    uint64_t batch = follow(flat, root + data_number(flat, root, 4), MESSAGE_HEADER);
    if (is_dictionary)
        batch = follow(flat, batch, DICTIONARY_BATCH);
    struct vector buffers;
    bool ok =
        batch && read_vector(flat, follow(flat, batch, BATCH_BUFFERS), BUFFER_BYTES, &buffers);
    for (uint64_t i = 0; ok && i < buffers.count && follow(flat, batch, BATCH_COMPRESSION); i++) {
        const uint64_t buffer = buffers.at + i * BUFFER_BYTES;
        ok = search_buffer(watch, (int64_t)(at + len + data_number(flat, buffer, 8)),
                           (int64_t)data_number(flat, buffer + 8, 8));
    }
    return ok;
}

bool arrow_search(struct secret_watch *watch)
{
    AUTO_BUF struct buf footer = {0};
    bool ok = data_read_footer(watch->file, sizeof "ARROW1" - 1, &footer);
    const struct bytes flat = buf_bytes(&footer);
    const uint64_t root = data_number(flat, 0, 4);
    for (unsigned field = FOOTER_DICTIONARIES; ok && field <= FOOTER_BATCHES; field++) {
        struct vector blocks;
        ok = root && root < flat.len &&
             read_vector(flat, follow(flat, root, field), BLOCK_BYTES, &blocks);
        for (uint64_t i = 0; ok && i < blocks.count; i++) {
            const uint64_t block = blocks.at + i * BLOCK_BYTES;
            ok = search_block(watch, data_number(flat, block, 8), data_number(flat, block + 8, 4),
                              field == FOOTER_DICTIONARIES);
        }
    }
    return ok;
}
