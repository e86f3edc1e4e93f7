#include "run/session/writer.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "contract/request/manifest.h"
#include "core/os/fd.h"

enum { PIECE_BYTES = 256 * KIB };
enum { UNUSED_BYTES_FREE = MIB }; /* so that a small session is not rewritten at every other step */

/* Anything but form 3 is written afresh, under another name until it is whole. */
static bool is_staged(const struct session_writer *writer)
{
    return writer->old->form != SESSION_FORM_VERSION;
}

static int64_t start_of_new(const struct session_writer *writer)
{
    return is_staged(writer) ? SESSION_HEAD_BYTES : (int64_t)writer->old->file.len;
}

static int64_t position(const struct session_writer *writer)
{
    return MAX(writer->written_to, start_of_new(writer)) + (int64_t)writer->waiting.len;
}

static bool cannot_write(const struct session_writer *writer, struct error *err)
{
    return fail_errno(err, REASON_STATE, "cannot write to %s", writer->session->state->path);
}

static bool write_at(struct session_writer *writer, int64_t offset, struct bytes data)
{
    if (!writer->is_open)
        writer->fd = is_staged(writer) ? session_create(writer->session, SESSION_STAGED)
                                       : session_open_stored(writer->session);
    writer->is_open = writer->fd >= 0;
    return writer->is_open && lseek(writer->fd, offset, SEEK_SET) >= 0 &&
           fd_write_all(writer->fd, data.data, data.len);
}

static bool flush(struct session_writer *writer, size_t threshold, struct error *err)
{
    if (writer->waiting.len < threshold)
        return true;
    const int64_t end = position(writer);
    if (!write_at(writer, end - (int64_t)writer->waiting.len, buf_bytes(&writer->waiting)))
        return cannot_write(writer, err);
    writer->written_to = end;
    buf_resize(&writer->waiting, 0);
    return true;
}

static void go_back_to(struct session_writer *writer, int64_t offset)
{
    const int64_t excess = position(writer) - offset;
    if (excess > (int64_t)writer->waiting.len)
        writer->written_to = offset;
    if (writer->waiting.len > 0)
        buf_resize(&writer->waiting, (size_t)MAX((int64_t)writer->waiting.len - excess, 0));
}

static int compare_hashes(const void *a, const void *b)
{
    return strcmp(((const struct file *)a)->sha256.hex, ((const struct file *)b)->sha256.hex);
}

/* Where content with that hash is stored already, or 0. */
static int64_t offset_of(const struct session_writer *writer, struct sha256 hash)
{
    const struct files *stored = &writer->stored;
    const struct file *found = is_staged(writer) || stored->count == 0 || !hash.hex[0]
                                   ? NULL
                                   : bsearch(&(struct file){.sha256 = hash}, stored->items,
                                             stored->count, sizeof *stored->items, compare_hashes);
    return found ? found->content.data - writer->old->file.data : 0;
}

static void list_entry(struct session_writer *writer, struct archive_member entry)
{
    writer->size += entry.size;
    writer->files++;
    entry.withheld = entry.kind == ENTRY_FILE ? WITHHELD_UNCHANGED : WITHHELD_NOT;
    archive_add_member(&writer->archive, &entry);
}

static void list_content(struct session_writer *writer, struct sha256 hash, int64_t offset)
{
    buf_add(&writer->hashes, hash.hex, SHA256_HEX_LEN);
    buf_add(&writer->offsets, &(uint64_t){htole64((uint64_t)offset)}, sizeof(uint64_t));
}

static bool is_masking(const struct session_writer *writer)
{
    return writer->redactor.literals && writer->redactor.literals->count > 0;
}

static void begin_content(struct session_writer *writer)
{
    writer->content_at = position(writer);
    sha256_begin(&writer->content_hash);
}

static void hash_from(struct session_writer *writer, size_t start)
{
    sha256_add(&writer->content_hash,
               (struct bytes){buf_text(&writer->waiting) + start, writer->waiting.len - start});
}

static bool add_content(struct session_writer *writer, struct bytes content, struct error *err)
{
    for (size_t at = 0; at < content.len; at += PIECE_BYTES) {
        const struct bytes piece = {content.data + at, MIN(content.len - at, (size_t)PIECE_BYTES)};
        const size_t start = writer->waiting.len;
        if (is_masking(writer))
            redactor_feed(&writer->redactor, piece, &writer->waiting);
        else
            buf_add(&writer->waiting, piece.data, piece.len);
        hash_from(writer, start);
        if (!flush(writer, PIECE_BYTES, err))
            return false;
    }
    return true;
}

/* What was only moved or copied is not kept twice. */
static void end_content(struct session_writer *writer)
{
    const size_t start = writer->waiting.len;
    if (is_masking(writer))
        redactor_end(&writer->redactor, &writer->waiting);
    hash_from(writer, start);
    const struct sha256 hash = sha256_end(&writer->content_hash);
    const int64_t offset = offset_of(writer, hash);
    if (offset)
        go_back_to(writer, writer->content_at);
    list_content(writer, hash, offset ?: writer->content_at);
}

/* A hash that is known is kept, so that damage to stored content is not made to look whole. */
static bool add_known(struct session_writer *writer, const struct file *file, struct error *err)
{
    const int64_t offset = offset_of(writer, file->sha256);
    if (offset || (file->sha256.hex[0] && !is_masking(writer))) {
        list_content(writer, file->sha256, offset ?: position(writer));
        if (offset)
            return true;
        if (file->content.len < PIECE_BYTES) {
            buf_add(&writer->waiting, file->content.data, file->content.len);
            return flush(writer, PIECE_BYTES, err);
        }
        if (!flush(writer, 0, err))
            return false;
        if (!write_at(writer, writer->written_to, file->content))
            return cannot_write(writer, err);
        writer->written_to += (int64_t)file->content.len;
        return true;
    }
    begin_content(writer);
    if (!add_content(writer, file->content, err))
        return false;
    end_content(writer);
    return true;
}

static bool add_unchanged(struct session_writer *writer, const struct archive_member *entry,
                          struct error *err)
{
    const struct files *known = &writer->known;
    const struct file *file = known->count == 0
                                  ? NULL
                                  : bsearch(&(struct file){entry->path}, known->items, known->count,
                                            sizeof *known->items, file_compare_paths);
    if (!file || file->kind != FILE_PLAIN || (int64_t)file->content.len != entry->size)
        return fail(err, REASON_SESSION_LOST,
                    "its sandbox called a file unchanged that the session does not have");
    return add_known(writer, file, err);
}

static bool begin_member(void *context, const struct archive_member *entry, struct error *err)
{
    struct session_writer *writer = context;
    const bool is_unchanged = entry->withheld == WITHHELD_UNCHANGED;
    writer->is_skipping = true;
    if (entry->withheld && !is_unchanged) {
        writer->withheld |= 1U << entry->withheld;
        return true;
    }
    if (entry->kind == ENTRY_FILE && sorted_strings_have(&writer->left_out, entry->path))
        return true;
    list_entry(writer, *entry);
    if (is_unchanged)
        return add_unchanged(writer, entry, err);
    writer->is_skipping = false;
    writer->content_at = 0;
    if (entry->kind == ENTRY_FILE)
        begin_content(writer);
    return true;
}

static bool add_to_member(void *context, struct bytes content, struct error *err)
{
    struct session_writer *writer = context;
    if (writer->is_skipping)
        return true;
    if (writer->content_at)
        return add_content(writer, content, err);
    if (is_masking(writer)) /* the text of a link */
        redactor_feed(&writer->redactor, content, &writer->archive);
    else
        buf_add(&writer->archive, content.data, content.len);
    return true;
}

static bool end_member(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct session_writer *writer = context;
    if (!writer->is_skipping && entry->kind == ENTRY_FILE)
        end_content(writer);
    else if (!writer->is_skipping && is_masking(writer))
        redactor_end(&writer->redactor, &writer->archive);
    return true;
}

static struct files sorted_copy(struct pool *pool, const struct files *files,
                                int (*compare)(const void *, const void *))
{
    const struct files copy = files_concat(pool, files, &(struct files){0});
    if (copy.count > 1)
        qsort(copy.items, copy.count, sizeof *copy.items, compare);
    return copy;
}

struct archive_sink session_writer_begin(struct session_writer *writer)
{
    writer->has_index = true;
    writer->stored = sorted_copy(writer->pool, &writer->stored, compare_hashes);
    writer->known = sorted_copy(writer->pool, &writer->known, file_compare_paths);
    return (struct archive_sink){begin_member, add_to_member, end_member, writer};
}

bool session_writer_add_files(struct session_writer *writer, const struct files *files,
                              struct error *err)
{
    static const enum entry_kind kinds[] = {
        [FILE_PLAIN] = ENTRY_FILE, [FILE_DIR] = ENTRY_DIR, [FILE_LINK] = ENTRY_LINK};
    (void)session_writer_begin(writer);
    for (size_t i = 0; i < files->count; i++) {
        const struct file *file = &files->items[i];
        list_entry(writer, (struct archive_member){kinds[file->kind], WITHHELD_NOT, file->path,
                                                   (int64_t)file->content.len, file->stamp.mode,
                                                   file->stamp.modified_ns});
        if (file->kind == FILE_LINK)
            buf_add(&writer->archive, file->content.data, file->content.len);
        else if (file->kind == FILE_PLAIN && !add_known(writer, file, err))
            return false;
    }
    return true;
}

/* The offset of a part, which is appended unless it is stored already. */
static int64_t place(struct session_writer *writer, struct bytes old, struct bytes part)
{
    if (!is_staged(writer) && (part.data == old.data || bytes_equal(old, part)))
        return old.data - writer->old->file.data;
    const int64_t offset = position(writer);
    buf_add(&writer->waiting, part.data, part.len);
    return offset;
}

static void finish_index(struct session_writer *writer, struct session_metadata *meta,
                         struct stored_parts *parts)
{
    struct buf *index = &writer->archive;
    archive_add_end(index, (struct unlisted){0});
    const size_t archive_bytes = index->len;
    buf_add(index, buf_text(&writer->hashes), writer->hashes.len);
    meta->sha256 = pool_strdup(writer->pool, sha256_of(buf_bytes(index)).hex);
    meta->size = writer->size;
    meta->files = writer->files;
    buf_add(index, buf_text(&writer->offsets), writer->offsets.len);
    parts->index = buf_bytes(index);
    parts->archive = (struct bytes){index->data, archive_bytes};
    parts->plain_files = (int64_t)writer->hashes.len / SHA256_HEX_LEN;
}

static void format_merge_base(struct pool *pool, const struct merge_base *merge_base,
                              struct stored_parts *parts)
{
    AUTO_BUF struct buf lines = {0};
    buf_add_text(&lines, "");
    for (size_t i = 0; i < merge_base->files.count; i++) {
        json_auto_t *entry = json_object();
        manifest_put_attributes(entry, &merge_base->files.items[i]);
        put_text(entry, "sha256", merge_base->files.items[i].sha256.hex);
        doc_add_line(&lines, entry);
    }
    parts->merge_base = buf_keep(&lines, pool);
    parts->merge_base_sha256 = pool_strdup(pool, sha256_of(parts->merge_base).hex);
    parts->sealed_at_ms = merge_base->sealed_at_ms;
}

/* The head has what changes with every step, so this stays the same while nothing else does. */
static void format_metadata(struct session_writer *writer, struct session_metadata meta,
                            const struct stored_parts *parts, struct buf *out)
{
    meta.execution_id = NULL;
    meta.steps = meta.time_ms = meta.expires_at_ms = 0;
    json_auto_t *doc = session_document(&meta, SESSION_SUSPENDED);
    put(doc, "is_behind", json_boolean(meta.is_behind));
    put_integer(doc, "index_at", place(writer, writer->old->index, parts->index));
    put_integer(doc, "archive_bytes", (int64_t)parts->archive.len);
    put_integer(doc, "plain_files", parts->plain_files);
    put_integer(doc, "merge_base_at", place(writer, writer->old->merge_base, parts->merge_base));
    put_integer(doc, "merge_base_bytes", (int64_t)parts->merge_base.len);
    put_text(doc, "merge_base_sha256", parts->merge_base_sha256);
    doc_add_line(out, doc);
}

/* All that the head names is on the disk before the head is. */
static bool write_head(struct session_writer *writer, struct bytes head, struct error *err)
{
    const int64_t end = position(writer);
    const bool has_grown = end > start_of_new(writer);
    if (has_grown && !flush(writer, 0, err))
        return false;
    if ((writer->is_open && ftruncate(writer->fd, end) != 0) ||
        (has_grown && !is_staged(writer) && fdatasync(writer->fd) != 0) ||
        !write_at(writer, 0, head) ||
        (is_staged(writer) && (fsync(writer->fd) != 0 || !session_commit_staged(writer->session))))
        return cannot_write(writer, err);
    writer->is_committed = true;
    if (has_grown && !is_staged(writer))
        (void)fdatasync(writer->fd); /* if it fails, a power cut leaves the state before */
    return true;
}

static bool commit(struct session_writer *writer, struct session_metadata *meta,
                   const struct merge_base *merge_base, int64_t *used_bytes, struct error *err)
{
    struct stored_parts parts = *writer->old;
    if (writer->has_index)
        finish_index(writer, meta, &parts);
    if (merge_base)
        format_merge_base(writer->pool, merge_base, &parts);
    AUTO_BUF struct buf line = {0};
    format_metadata(writer, *meta, &parts, &line);
    const struct session_head head = {
        meta->steps,         meta->execution_id, meta->time_ms,
        meta->expires_at_ms, parts.sealed_at_ms, place(writer, parts.metadata, buf_bytes(&line)),
        (int64_t)line.len};
    char text[SESSION_HEAD_BYTES];
    if (!session_head_format(&head, buf_bytes(&line), text))
        return fail(err, REASON_SESSION_LOST, "its execution id is too long");
    *used_bytes = meta->size + (int64_t)(parts.index.len + parts.merge_base.len + line.len);
    return write_head(writer, (struct bytes){text, sizeof text}, err);
}

/* If this fails, as on a full disk, the file stays as it is and the next step tries again. */
static void compact(const struct session *session)
{
    AUTO_POOL struct pool pool = {0};
    CLEANUP(session_writer_free)
    struct session_writer writer = {&pool, session, &(struct stored_parts){0}};
    struct session_view view;
    struct files files = {0};
    struct merge_base merge_base;
    struct error err;
    int64_t used_bytes;
    (void)(session_view(&pool, session, &view, &err) && view.meta.name &&
           stored_read_files(&pool, &view.parts, &view.meta, &files, &err) &&
           stored_read_merge_base(&pool, &view.parts, &merge_base, &err) &&
           session_writer_add_files(&writer, &files, &err) &&
           commit(&writer, &view.meta, &merge_base, &used_bytes, &err));
}

bool session_writer_commit(struct session_writer *writer, struct session_metadata *meta,
                           const struct merge_base *merge_base, struct error *err)
{
    int64_t used_bytes;
    if (!commit(writer, meta, merge_base, &used_bytes, err))
        return false;
    const int64_t end = position(writer);
    if (end > start_of_new(writer) && end - used_bytes > MAX(used_bytes, UNUSED_BYTES_FREE))
        compact(writer->session);
    return true;
}

void session_writer_free(struct session_writer *writer)
{
    if (writer->is_open && !writer->is_committed)
        (void)!(is_staged(writer) ? session_remove(writer->session, SESSION_STAGED)
                                  : ftruncate(writer->fd, start_of_new(writer)) == 0);
    if (writer->is_open)
        fd_close(&writer->fd);
    redactor_free(&writer->redactor);
    buf_free(&writer->waiting);
    buf_free(&writer->archive);
    buf_free(&writer->hashes);
    buf_free(&writer->offsets);
}
