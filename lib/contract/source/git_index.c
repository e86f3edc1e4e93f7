/* Reads versions 2 to 4 of gitformat-index(5). */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "contract/source/git_repo.h"
#include "contract/source/refuse.h"
#include "core/base/path.h"

enum {
    HEADER_LEN = 12,
    STAT_LEN = 40,
    MODE_AT = 24,
    MODE_SUBMODULE = 0160000,
    FLAG_EXTENDED = 0x4000,
    FLAG_NAME_LEN = 0x0fff,
    ENTRY_COST = 96, /* memory for one kept entry, beside its path */
};

struct parser {
    struct bytes rest;
    size_t hash_len;
    uint32_t version;
    char path[PATH_MAX]; /* of the latest entry, which version 4 builds the next one on */
    size_t path_len;
};

/* NULL if fewer than `len` bytes are left. */
static const char *take(struct parser *parser, size_t len)
{
    if (len > parser->rest.len)
        return NULL;
    const char *taken = parser->rest.data;
    parser->rest = (struct bytes){taken + len, parser->rest.len - len};
    return taken;
}

static uint32_t big_endian(const char *data, size_t len)
{
    uint32_t value = 0;
    for (size_t i = 0; i < len; i++)
        value = value << 8 | (uint8_t)data[i];
    return value;
}

static bool take_header(struct parser *parser, uint32_t *count)
{
    const char *header = take(parser, HEADER_LEN);
    if (!header || memcmp(header, "DIRC", 4) != 0 || parser->rest.len < parser->hash_len)
        return false;
    parser->rest.len -= parser->hash_len; /* the checksum */
    parser->version = big_endian(header + 4, 4);
    *count = big_endian(header + 8, 4);
    return parser->version >= 2 && parser->version <= 4;
}

/* How much of the latest path the next one shares. */
static bool take_shared_len(struct parser *parser, size_t *shared)
{
    size_t dropped = 0;
    for (const char *byte; (byte = take(parser, 1)); dropped = (dropped + 1) << 7) {
        dropped |= (uint8_t)*byte & 0x7fU;
        if (dropped > parser->path_len)
            return false;
        if ((uint8_t)*byte < 0x80) {
            *shared = parser->path_len - dropped;
            return true;
        }
    }
    return false;
}

static bool take_path(struct parser *parser)
{
    size_t shared = 0;
    if (parser->version == 4 && !take_shared_len(parser, &shared))
        return false;
    size_t len = strnlen(parser->rest.data, parser->rest.len);
    const char *suffix = take(parser, len + 1);
    if (!suffix || shared + len >= PATH_MAX)
        return false;
    memcpy(parser->path + shared, suffix, len + 1);
    parser->path_len = shared + len;
    return true;
}

static bool take_entry(struct parser *parser, uint32_t *mode)
{
    const char *start = take(parser, STAT_LEN + parser->hash_len + 2);
    if (!start)
        return false;
    *mode = big_endian(start + MODE_AT, 4);
    uint32_t flags = big_endian(start + STAT_LEN + parser->hash_len, 2);
    if (((flags & FLAG_EXTENDED) && !take(parser, 2)) || !take_path(parser))
        return false;
    size_t padding = parser->version == 4 ? 0 : (size_t)(start - parser->rest.data) % 8;
    return (flags & FLAG_NAME_LEN) == MIN(parser->path_len, FLAG_NAME_LEN) && take(parser, padding);
}

static bool refuse_damaged(const char *path, struct error *err)
{
    return refuse(err, path,
                  "cannot tell what git tracks: the index is damaged, or newer than version 4; "
                  "rebuild it, or copy the files out of the repository");
}

/* An extension that does not start with a capital changes what the entries mean. */
static bool check_extensions(struct parser *parser, const char *path, struct error *err)
{
    while (parser->rest.len > 0) {
        const char *header = take(parser, 8);
        if (!header || !take(parser, big_endian(header + 4, 4)))
            return refuse_damaged(path, err);
        if (memcmp(header, "link", 4) == 0)
            return refuse(err, path,
                          "cannot tell what git tracks from a split index; join it with "
                          "`git update-index --no-split-index`");
        /* A sparse index only folds up directories that are not checked out. */
        if ((*header < 'A' || *header > 'Z') && memcmp(header, "sdir", 4) != 0)
            return refuse_damaged(path, err);
    }
    return true;
}

bool git_index_read(struct git_reader *reader, const char *path, bool uses_sha256, const char *dir,
                    struct git_index *out)
{
    AUTO_BUF struct buf data = {0};
    if (!git_file_read(reader, path, FOLLOW_LINK, GIT_INDEX_BYTES_MAX, &data))
        return false;
    struct parser parser = {buf_bytes(&data), uses_sha256 ? 32 : 20};
    *out = (struct git_index){0};
    uint32_t count = 0;
    if (data.len > 0 && !take_header(&parser, &count))
        return refuse_damaged(path, reader->err);
    for (uint32_t i = 0, mode; i < count; i++) {
        if (!take_entry(&parser, &mode))
            return refuse_damaged(path, reader->err);
        if (!path_beneath(parser.path, dir))
            continue;
        if (!git_spend(reader, parser.path_len + ENTRY_COST, path))
            return false;
        if (out->count > 0 && strcmp(out->items[out->count - 1].path, parser.path) > 0)
            return refuse_damaged(path, reader->err);
        const char *kept = pool_strdup(reader->pool, parser.path);
        POOL_PUSH(reader->pool, out, (struct git_entry){kept, mode == MODE_SUBMODULE});
    }
    return check_extensions(&parser, path, reader->err);
}

bool git_index_visit(struct git_reader *reader, const char *path, bool uses_sha256,
                     struct git_index_visitor visitor, struct buf *data)
{
    if (!git_file_read(reader, path, FOLLOW_LINK, GIT_INDEX_BYTES_MAX, data))
        return false;
    struct parser parser = {buf_bytes(data), uses_sha256 ? 32 : 20};
    uint32_t count = 0;
    if (data->len > 0 && !take_header(&parser, &count))
        return refuse_damaged(path, reader->err);
    for (uint32_t i = 0, mode; i < count; i++) {
        char *id = data->data + (parser.rest.data - data->data) + STAT_LEN;
        if (!take_entry(&parser, &mode))
            return refuse_damaged(path, reader->err);
        visitor.visit(visitor.context, parser.path, (struct bytes){id, parser.hash_len},
                      (uint8_t *)id + parser.hash_len);
    }
    return check_extensions(&parser, path, reader->err);
}

static int compare_start(const void *key, const void *entry)
{
    const struct bytes *start = key;
    return strncmp(start->data, ((const struct git_entry *)entry)->path, start->len);
}

/* An entry whose path begins with `start`, or NULL. */
static const struct git_entry *find_start(const struct git_index *index, struct bytes start)
{
    return index->count > 0
               ? bsearch(&start, index->items, index->count, sizeof *index->items, compare_start)
               : NULL;
}

const struct git_entry *git_index_find(const struct git_index *index, const char *path)
{
    return find_start(index, (struct bytes){path, strlen(path) + 1});
}

bool git_index_has_beneath(const struct git_index *index, const char *dir)
{
    AUTO_POOL struct pool pool = {0};
    return find_start(index, bytes_of(pool_printf(&pool, "%s/", dir))) != NULL;
}
