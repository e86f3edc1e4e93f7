#include "run/session/stored.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "contract/request/manifest.h"
#include "core/os/fd.h"

static void unmap(void *mapping)
{
    const struct bytes *bytes = mapping;
    munmap((void *)bytes->data, bytes->len);
}

bool stored_map(struct pool *pool, int fd, struct bytes *out)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return false;
    *out = (struct bytes){"", (size_t)info.st_size};
    if (out->len == 0)
        return true;
    out->data = mmap(NULL, out->len, PROT_READ, MAP_PRIVATE, fd, 0);
    if (out->data == MAP_FAILED)
        return false;
    pool_adopt(pool, memcpy(pool_alloc(pool, 1, sizeof *out), out, sizeof *out), unmap);
    return true;
}

static bool damaged(struct error *err)
{
    return fail(err, REASON_SESSION, "what is stored of it is damaged");
}

bool stored_read_metadata(struct pool *pool, struct bytes stored, struct session_metadata *meta,
                          struct stored_parts *parts, struct error *err)
{
    if (stored.len < SESSION_HEAD_BYTES)
        return damaged(err);
    json_auto_t *head = doc_parse((struct bytes){stored.data, SESSION_HEAD_BYTES}, 1, err);
    if (json_integer_value(json_object_get(head, "version")) > SESSION_FORM_VERSION)
        return fail(err, REASON_SESSION, "a later sbx stored it; this one reads up to form %d",
                    SESSION_FORM_VERSION);
    const json_int_t archive_bytes = json_integer_value(json_object_get(head, "pack_bytes"));
    const size_t rest = stored.len - SESSION_HEAD_BYTES;
    if (!doc_is(head, "session") || archive_bytes <= 0 || (size_t)archive_bytes >= rest)
        return damaged(err);
    parts->archive = (struct bytes){stored.data + SESSION_HEAD_BYTES, (size_t)archive_bytes};
    const char *line = parts->archive.data + parts->archive.len;
    const char *end = memchr(line, '\n', MIN(rest - parts->archive.len, 16 * MIB));
    if (!end)
        return damaged(err);
    parts->merge_base = (struct bytes){end + 1, (size_t)(stored.data + stored.len - end) - 1};
    json_t *doc = doc_keep(pool, doc_parse((struct bytes){line, (size_t)(end - line)}, 1, err));
    parts->merge_base_sha256 = doc_text(doc, "merge_base_sha256");
    return (doc && session_metadata_read(pool, doc, meta, err) && meta->sha256 &&
            meta->expires_at_ms && meta->steps > 0) ||
           damaged(err);
}

struct loader {
    struct pool *pool;
    struct files *files;
};

static bool load_entry(void *context, const struct archive_member *entry, struct error *err)
{
    const struct loader *loader = context;
    POOL_PUSH(loader->pool, loader->files,
              (struct file){pool_strdup(loader->pool, entry->path), bytes_of(""),
                            .is_executable = entry->kind == ENTRY_FILE && entry->mode & S_IXUSR,
                            .kind = entry->kind == ENTRY_DIR    ? FILE_DIR
                                    : entry->kind == ENTRY_LINK ? FILE_LINK
                                                                : FILE_PLAIN,
                            .stamp = {true, entry->mode, MAX(entry->modified_ns, 0), true}});
    return !entry->withheld || damaged(err);
}

/* The archive is fed at once, so content comes in one piece. */
static bool load_content(void *context, struct bytes content, struct error *err)
{
    (void)err;
    const struct loader *loader = context;
    struct file *file = &loader->files->items[loader->files->count - 1];
    file->content = content;
    if (file->kind == FILE_LINK)
        file->content = bytes_of(pool_strndup(loader->pool, content.data, content.len));
    return true;
}

static bool read_merge_base_entry(struct pool *pool, const struct node *entry, struct files *out,
                                  struct error *err)
{
    struct file file = {0};
    const char *hash = "";
    if (!manifest_read_attributes(entry, &file, err) ||
        !read_text(FIELD(entry, "sha256"), &hash, err))
        return false;
    if (strlen(hash) != sizeof file.sha256.hex - 1 ||
        (out->count > 0 && strcmp(out->items[out->count - 1].path, file.path) >= 0))
        return fail(err, REASON_SESSION, "an entry has no hash, or is out of order");
    memcpy(file.sha256.hex, hash, sizeof file.sha256.hex);
    file.path = pool_strdup(pool, file.path);
    file.source = pool_strdup(pool, file.source);
    POOL_PUSH(pool, out, file);
    return true;
}

static bool read_merge_base(struct pool *pool, const struct stored_parts *parts,
                            struct merge_base *out, struct error *err)
{
    struct bytes rest = parts->merge_base;
    *out = (struct merge_base){0};
    if (!parts->merge_base_sha256)
        return rest.len == 0;
    bool ok = strcmp(sha256_of(rest).hex, parts->merge_base_sha256) == 0;
    for (bool is_first = true; ok && rest.len > 0; is_first = false) {
        json_auto_t *doc = doc_parse(bytes_take_line(&rest), 1, err);
        const struct node line = {.value = doc};
        ok = doc && (is_first ? read_time(FIELD(&line, "sealed_at"), &out->sealed_at_ms, err)
                              : read_merge_base_entry(pool, &line, &out->files, err));
    }
    return ok;
}

bool stored_read_files(struct pool *pool, const struct stored_parts *parts,
                       const struct session_metadata *meta, struct files *files,
                       struct merge_base *merge_base, struct error *err)
{
    const struct export_request request = {true, .max_bytes = meta->size, .max_count = meta->files};
    struct loader loader = {pool, files};
    struct archive_reader reader = {&request, {load_entry, load_content, .context = &loader}};
    return (strcmp(sha256_of(parts->archive).hex, meta->sha256) == 0 &&
            archive_reader_feed(&reader, parts->archive, err) && reader.is_done &&
            read_merge_base(pool, parts, merge_base, err)) ||
           damaged(err);
}

static bool cannot_write(struct error *err)
{
    return fail_errno(err, REASON_STATE, "cannot write to the state directory");
}

static bool flush(struct session_writer *writer, size_t threshold, struct error *err)
{
    const struct bytes piece = buf_bytes(&writer->waiting);
    if (piece.len < threshold)
        return true;
    if (lseek(writer->fd, SESSION_HEAD_BYTES + writer->archive_bytes, SEEK_SET) < 0 ||
        !fd_write_all(writer->fd, piece.data, piece.len))
        return cannot_write(err);
    sha256_add(&writer->hash, piece);
    writer->archive_bytes += (int64_t)piece.len;
    buf_resize(&writer->waiting, 0);
    return true;
}

static bool write_member(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct session_writer *writer = context;
    if (entry->withheld) {
        writer->withheld |= 1U << entry->withheld;
        return true;
    }
    writer->is_skipping =
        entry->kind == ENTRY_FILE && sorted_strings_have(&writer->left_out, entry->path);
    if (writer->is_skipping)
        return true;
    writer->size += entry->size;
    writer->files++;
    archive_add_member(&writer->waiting, entry);
    return true;
}

static bool write_content(void *context, struct bytes content, struct error *err)
{
    struct session_writer *writer = context;
    if (writer->is_skipping)
        return true;
    if (writer->redactor.literals->count > 0)
        redactor_feed(&writer->redactor, content, &writer->waiting);
    else
        buf_add(&writer->waiting, content.data, content.len);
    return flush(writer, 256 * KIB, err);
}

static bool end_member(void *context, const struct archive_member *entry, struct error *err)
{
    (void)entry;
    struct session_writer *writer = context;
    if (writer->redactor.literals->count > 0)
        redactor_end(&writer->redactor, &writer->waiting);
    return flush(writer, 256 * KIB, err);
}

struct archive_sink session_writer_begin(struct session_writer *writer)
{
    sha256_begin(&writer->hash);
    return (struct archive_sink){write_member, write_content, end_member, writer};
}

static void add_merge_base(struct buf *out, const struct merge_base *merge_base)
{
    json_auto_t *head = json_object();
    put_time(head, "sealed_at", merge_base->sealed_at_ms);
    doc_add_line(out, head);
    for (size_t i = 0; i < merge_base->files.count; i++) {
        json_auto_t *entry = json_object();
        manifest_put_attributes(entry, &merge_base->files.items[i]);
        put_text(entry, "sha256", merge_base->files.items[i].sha256.hex);
        doc_add_line(out, entry);
    }
}

bool session_writer_finish(struct pool *pool, struct session_writer *writer,
                           struct session_metadata *meta, const struct merge_base *merge_base,
                           struct error *err)
{
    archive_add_end(&writer->waiting, (struct unlisted){0});
    if (!flush(writer, 0, err))
        return false;
    meta->size = writer->size;
    meta->files = writer->files;
    meta->sha256 = pool_strdup(pool, sha256_end(&writer->hash).hex);
    json_auto_t *doc = session_document(meta, SESSION_SUSPENDED);
    AUTO_BUF struct buf lines = {0};
    add_merge_base(&lines, merge_base);
    put_text(doc, "merge_base_sha256", sha256_of(buf_bytes(&lines)).hex);
    doc_add_line(&writer->waiting, doc);
    buf_add(&writer->waiting, lines.data, lines.len);
    const char *head = pool_printf(
        pool, "%-*s\n", SESSION_HEAD_BYTES - 1,
        pool_printf(pool, "{\"kind\":\"session\",\"version\":%d,\"pack_bytes\":%" PRId64 "}",
                    SESSION_FORM_VERSION, writer->archive_bytes));
    return (fd_write_all(writer->fd, writer->waiting.data, writer->waiting.len) &&
            lseek(writer->fd, 0, SEEK_SET) == 0 &&
            fd_write_all(writer->fd, head, SESSION_HEAD_BYTES) && fsync(writer->fd) == 0) ||
           cannot_write(err);
}

void session_writer_free(struct session_writer *writer)
{
    fd_close(&writer->fd);
    redactor_free(&writer->redactor);
    buf_free(&writer->waiting);
}
