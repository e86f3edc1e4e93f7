#include "sandbox/workspace/archive.h"

#include <endian.h>
#include <string.h>

#include "core/base/path.h"

struct head {
    uint8_t kind;
    uint8_t withheld;
    uint16_t mode;
    uint32_t path_len;
    uint64_t size;
    uint64_t modified_ns;
};

_Static_assert(sizeof(struct head) == ARCHIVE_HEAD_BYTES, "a head has no padding");

void archive_add_member(struct buf *out, const struct archive_member *entry)
{
    const struct head head = {
        (uint8_t)entry->kind,           (uint8_t)entry->withheld,
        htole16((uint16_t)entry->mode), htole32((uint32_t)strlen(entry->path)),
        htole64((uint64_t)entry->size), htole64((uint64_t)entry->modified_ns)};
    buf_add(out, &head, sizeof head);
    buf_add_text(out, entry->path);
}

void archive_add_end(struct buf *out, struct unlisted unlisted)
{
    archive_add_member(out, &(struct archive_member){.path = "",
                                                     .size = unlisted.count,
                                                     .mode = unlisted.causes,
                                                     .modified_ns = unlisted.left_behind});
}

bool archive_path_is_too_deep(const char *path)
{
    size_t depth = 1;
    for (const char *at = path; (at = strchr(at, '/')); at++)
        depth++;
    return depth > FILES_DEPTH_MAX || strlen(path) > FILES_PATH_MAX;
}

static bool is_plain_path(const char *path)
{
    for (const char *name = path;; name++) {
        const size_t len = strcspn(name, "/");
        if (len > NAME_MAX || (len <= 2 && strspn(name, ".") == len))
            return false;
        name += len;
        if (!*name)
            return true;
    }
}

/* In a walk, what is in a directory comes before any longer name, so a slash sorts first. */
static bool comes_after(const char *path, const char *previous)
{
    while (*path && *path == *previous)
        path++, previous++;
    if (!*path || !*previous)
        return *path;
    return *path != '/' && (*previous == '/' || (uint8_t)*path > (uint8_t)*previous);
}

static bool is_well_formed(const struct archive_member *entry)
{
    const bool size_fits = entry->kind == ENTRY_LINK  ? entry->size > 0 && entry->size < PATH_MAX
                           : entry->kind == ENTRY_DIR ? entry->size == 0
                                                      : entry->size >= 0;
    return entry->kind < ENTRY_KIND_END && entry->withheld < WITHHELD_END && entry->mode <= 0777 &&
           (size_fits || (entry->withheld && entry->size >= 0)) && is_plain_path(entry->path);
}

/* With this order, whatever lies beneath an entry follows it at once. */
static bool is_in_place(const struct archive_reader *reader, const char *path)
{
    if (!*reader->previous)
        return true;
    const bool was_first = export_puts_first(reader->request, reader->previous);
    if (was_first != export_puts_first(reader->request, path))
        return was_first;
    return comes_after(path, reader->previous) &&
           (reader->is_previous_a_dir || !path_beneath(path, reader->previous));
}

/* A directory that was only implied would be made again without having been counted. */
static bool follows_its_dir(const struct archive_reader *reader, const char *path)
{
    const char *slash = strrchr(path, '/');
    const size_t len = slash ? (size_t)(slash - path) : 0;
    return !slash || (strncmp(path, reader->previous, len) == 0 &&
                      (reader->previous[len] == '/' || reader->previous[len] == '\0'));
}

static bool admit(struct archive_reader *reader)
{
    const struct export_request *request = reader->request;
    const struct archive_member *entry = &reader->entry;
    if (!is_well_formed(entry) || !is_in_place(reader, entry->path) ||
        (request->is_whole && !follows_its_dir(reader, entry->path)))
        return false;
    if (entry->withheld == WITHHELD_UNSELECTED)
        return export_wants_changes(request) && ++reader->left_behind <= ARCHIVE_LEFT_BEHIND_MAX;
    if (entry->withheld == WITHHELD_UNCHANGED &&
        (!request->is_whole || !request->only_changes || entry->kind != ENTRY_FILE))
        return false;
    if (entry->withheld && entry->withheld != WITHHELD_UNCHANGED)
        return ++reader->listed <= ARCHIVE_LISTED_MAX;
    if (!export_takes(request, entry->kind) || !export_selects(request, entry->path, entry->kind) ||
        archive_path_is_too_deep(entry->path) || entry->size > request->max_bytes - reader->bytes)
        return false;
    reader->bytes += entry->size;
    return ++reader->count <= request->max_count;
}

static bool garbled(struct error *err)
{
    return fail(err, REASON_RUNNER_LOST, "the files came in a form that sbx never writes");
}

static bool finish_if_whole(struct archive_reader *reader, struct error *err)
{
    return reader->content_left > 0 || !reader->sink.finish ||
           reader->sink.finish(reader->sink.context, &reader->entry, err);
}

static struct head head_of(const struct archive_reader *reader)
{
    struct head head;
    memcpy(&head, reader->head, sizeof head);
    return head;
}

static bool begin_entry(struct archive_reader *reader, struct error *err)
{
    const struct head head = head_of(reader);
    struct archive_member *entry = &reader->entry;
    *entry = (struct archive_member){head.kind,
                                     head.withheld,
                                     reader->head + sizeof head,
                                     (int64_t)le64toh(head.size),
                                     le16toh(head.mode),
                                     (int64_t)le64toh(head.modified_ns)};
    reader->head[reader->head_len] = '\0';
    reader->head_len = 0;
    if (!entry->kind) {
        reader->unlisted = (struct unlisted){entry->size, entry->mode, entry->modified_ns};
        reader->is_done = head.path_len == 0 && entry->size >= 0 && entry->modified_ns >= 0;
        return reader->is_done || garbled(err);
    }
    if (strlen(entry->path) != le32toh(head.path_len) || !admit(reader))
        return garbled(err);
    memcpy(reader->previous, entry->path, le32toh(head.path_len) + 1);
    reader->is_previous_a_dir = entry->kind == ENTRY_DIR && !entry->withheld;
    reader->content_left = entry->withheld ? 0 : entry->size;
    return reader->sink.begin(reader->sink.context, entry, err) && finish_if_whole(reader, err);
}

static struct bytes take_front(struct bytes *data, uint64_t wanted)
{
    const struct bytes front = {data->data, (size_t)MIN(data->len, wanted)};
    *data = (struct bytes){data->data + front.len, data->len - front.len};
    return front;
}

static uint64_t head_bytes_wanted(const struct archive_reader *reader)
{
    return (uint64_t)ARCHIVE_HEAD_BYTES +
           (reader->head_len < ARCHIVE_HEAD_BYTES ? 0 : le32toh(head_of(reader).path_len));
}

static bool read_head(struct archive_reader *reader, struct bytes *data, struct error *err)
{
    const struct bytes piece = take_front(data, head_bytes_wanted(reader) - reader->head_len);
    memcpy(reader->head + reader->head_len, piece.data, piece.len);
    reader->head_len += piece.len;
    if (head_bytes_wanted(reader) >= sizeof reader->head)
        return garbled(err);
    return reader->head_len < head_bytes_wanted(reader) || begin_entry(reader, err);
}

static bool read_content(struct archive_reader *reader, struct bytes *data, struct error *err)
{
    const struct bytes piece = take_front(data, (uint64_t)reader->content_left);
    reader->content_left -= (int64_t)piece.len;
    if (reader->entry.kind == ENTRY_LINK && memchr(piece.data, '\0', piece.len))
        return garbled(err);
    return reader->sink.add(reader->sink.context, piece, err) && finish_if_whole(reader, err);
}

bool archive_reader_feed(struct archive_reader *reader, struct bytes data, struct error *err)
{
    while (data.len > 0) {
        if (reader->is_done)
            return garbled(err);
        if (!(reader->content_left > 0 ? read_content : read_head)(reader, &data, err))
            return false;
    }
    return true;
}
