/* Parquet: its footer lists the column chunks, and each of those is a row of pages. Both are
 * described in Thrift's compact protocol, and the numbers of fields are those of parquet.thrift. */
#include "helper/inspect/data.h"

enum type {
    TYPE_STOP,
    TYPE_TRUE,
    TYPE_FALSE,
    TYPE_BYTE,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_DOUBLE,
    TYPE_BINARY,
    TYPE_LIST,
    TYPE_SET,
    TYPE_STRUCT = 12,
};

enum codec { CODEC_NONE, CODEC_SNAPPY, CODEC_GZIP, CODEC_ZSTD = 6 };

enum { FILE_ROW_GROUPS = 4, GROUP_COLUMNS = 1, CHUNK_METADATA = 3 };
enum { COLUMN_CODEC = 4, COLUMN_SIZE = 7, COLUMN_DATA_AT = 9, COLUMN_DICTIONARY_AT = 11 };
enum { PAGE_SIZE = 3, PAGE_V2 = 8, V2_DEFINITIONS = 5, V2_REPETITIONS = 6, V2_IS_COMPRESSED = 7 };
enum { FIELDS_MAX = 12, THRIFT_DEPTH_MAX = 16 };

/* Once it is broken, it reads as zeros. */
struct thrift {
    struct bytes rest;
    bool is_broken;
};

struct field {
    int64_t id;
    enum type type;
};

/* A struct's fields by their numbers: the value of an integer, and where any other begins. */
struct fields {
    enum type types[FIELDS_MAX];
    int64_t numbers[FIELDS_MAX];
    struct thrift values[FIELDS_MAX];
};

static struct bytes take(struct thrift *thrift, uint64_t len)
{
    thrift->is_broken |= len > thrift->rest.len;
    if (thrift->is_broken)
        return bytes_of("");
    const struct bytes front = {thrift->rest.data, len};
    thrift->rest = (struct bytes){front.data + len, thrift->rest.len - len};
    return front;
}

static unsigned read_byte(struct thrift *thrift)
{
    return (unsigned)data_number(take(thrift, 1), 0, 1);
}

static uint64_t read_varint(struct thrift *thrift)
{
    uint64_t number = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 64; shift += 7) {
        byte = read_byte(thrift);
        number |= (uint64_t)(byte & 0x7f) << shift;
    }
    return number;
}

static int64_t read_signed(struct thrift *thrift)
{
    const uint64_t number = read_varint(thrift);
    return (int64_t)(number >> 1) ^ -(int64_t)(number & 1);
}

static bool next_field(struct thrift *thrift, struct field *field)
{
    const unsigned head = read_byte(thrift);
    field->type = head & 15;
    if (field->type != TYPE_STOP)
        field->id = head >> 4 ? field->id + (head >> 4) : (int16_t)read_signed(thrift);
    return field->type != TYPE_STOP;
}

static uint64_t begin_list(struct thrift *thrift, enum type *type)
{
    const unsigned head = read_byte(thrift);
    *type = head & 15;
    return head >> 4 == 15 ? read_varint(thrift) : head >> 4;
}

/* Returns the value of an integer, and else 0. */
static int64_t read_value(struct thrift *thrift, enum type type, int depth)
{
    thrift->is_broken |= depth > THRIFT_DEPTH_MAX || type == TYPE_STOP;
    if (type == TYPE_I16 || type == TYPE_I32 || type == TYPE_I64)
        return read_signed(thrift);
    if (type == TYPE_BYTE || type == TYPE_DOUBLE || type == TYPE_BINARY) {
        (void)take(thrift, type == TYPE_BINARY ? read_varint(thrift) : type == TYPE_BYTE ? 1 : 8);
    } else if (type == TYPE_LIST || type == TYPE_SET) {
        for (uint64_t left = begin_list(thrift, &type); left > 0 && !thrift->is_broken; left--)
            (void)read_value(thrift, MAX(type, TYPE_BYTE), depth + 1); /* a bool is a byte here */
    } else if (type == TYPE_STRUCT) {
        for (struct field field = {0}; next_field(thrift, &field);)
            (void)read_value(thrift, field.type, depth + 1);
    } else {
        thrift->is_broken |= type > TYPE_FALSE; /* Parquet uses no other */
    }
    return 0;
}

static struct fields read_struct(struct thrift *thrift)
{
    struct fields fields = {0};
    for (struct field field = {0}; next_field(thrift, &field);) {
        const struct thrift start = *thrift;
        const int64_t number = read_value(thrift, field.type, 0);
        if (field.id > 0 && field.id < FIELDS_MAX) {
            fields.types[field.id] = field.type;
            fields.numbers[field.id] = number;
            fields.values[field.id] = start;
        }
    }
    return fields;
}

static bool search_page(struct secret_watch *watch, struct thrift *chunk, int64_t codec)
{
    struct fields header = read_struct(chunk);
    struct thrift page = {take(chunk, (uint64_t)header.numbers[PAGE_SIZE])};
    if (header.types[PAGE_V2] == TYPE_STRUCT) {
        const struct fields v2 = read_struct(&header.values[PAGE_V2]);
        (void)take(&page, (uint64_t)v2.numbers[V2_DEFINITIONS]);
        (void)take(&page, (uint64_t)v2.numbers[V2_REPETITIONS]);
        if (v2.types[V2_IS_COMPRESSED] == TYPE_FALSE)
            page.rest.len = 0;
    }
    return !chunk->is_broken && !page.is_broken &&
           (page.rest.len == 0 ||
            (codec == CODEC_SNAPPY ? watch_snappy : watch_frame)(watch, page.rest));
}

static bool search_column(struct secret_watch *watch, struct thrift *footer)
{
    struct fields column = read_struct(footer);
    if (column.types[CHUNK_METADATA] != TYPE_STRUCT)
        return false;
    const struct fields facts = read_struct(&column.values[CHUNK_METADATA]);
    const int64_t codec = facts.numbers[COLUMN_CODEC];
    if (codec == CODEC_NONE)
        return true;
    if (codec != CODEC_SNAPPY && codec != CODEC_GZIP && codec != CODEC_ZSTD) {
        file_note(watch->file, HAZARD_UNREADABLE,
                  "is compressed with none of snappy, gzip and zstd");
        return false;
    }
    const int64_t data_at = facts.numbers[COLUMN_DATA_AT];
    const int64_t dictionary_at = facts.numbers[COLUMN_DICTIONARY_AT];
    const bool has_dictionary = dictionary_at > 0 && (dictionary_at < data_at || data_at == 0);
    AUTO_BUF struct buf pages = {0};
    bool ok = data_read(watch->file, has_dictionary ? dictionary_at : data_at,
                        facts.numbers[COLUMN_SIZE], &pages);
    for (struct thrift chunk = {buf_bytes(&pages)}; ok && chunk.rest.len > 0;)
        ok = search_page(watch, &chunk, codec);
    return ok;
}

/* Reads a struct, and searches each struct of the list that is its field `id`. */
static bool search_each(struct secret_watch *watch, struct thrift *thrift, size_t id,
                        bool (*search)(struct secret_watch *, struct thrift *))
{
    struct fields fields = read_struct(thrift);
    if (thrift->is_broken || fields.types[id] != TYPE_LIST)
        return false;
    enum type type;
    for (uint64_t left = begin_list(&fields.values[id], &type); left > 0; left--)
        if (type != TYPE_STRUCT || !search(watch, &fields.values[id]))
            return false;
    return true;
}

static bool search_row_group(struct secret_watch *watch, struct thrift *footer)
{
    return search_each(watch, footer, GROUP_COLUMNS, search_column);
}

bool parquet_search(struct secret_watch *watch)
{
    AUTO_BUF struct buf footer = {0};
    return data_read_footer(watch->file, sizeof "PAR1" - 1, &footer) &&
           search_each(watch, &(struct thrift){buf_bytes(&footer)}, FILE_ROW_GROUPS,
                       search_row_group);
}
