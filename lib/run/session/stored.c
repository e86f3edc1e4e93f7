#include "run/session/stored.h"

#include <endian.h>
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

enum { METADATA_BYTES_MAX = 16 * MIB, INDEX_BYTES_PER_FILE = SHA256_HEX_LEN + sizeof(uint64_t) };

static json_t *read_metadata_line(struct pool *pool, struct bytes line,
                                  struct session_metadata *meta, struct stored_parts *parts)
{
    struct error err;
    json_t *doc = doc_keep(pool, doc_parse(line, 1, &err));
    parts->merge_base_sha256 = doc_text(doc, "merge_base_sha256");
    return doc && session_metadata_read(pool, doc, meta, &err) && meta->sha256 ? doc : NULL;
}

static bool read_whole_form(struct pool *pool, const json_t *first_line,
                            struct session_metadata *meta, struct stored_parts *parts)
{
    const struct bytes file = parts->file;
    const json_int_t archive_bytes = json_integer_value(json_object_get(first_line, "pack_bytes"));
    const size_t rest = file.len - SESSION_VERSION_LINE_BYTES;
    if (archive_bytes <= 0 || (size_t)archive_bytes >= rest)
        return false;
    parts->archive = (struct bytes){file.data + SESSION_VERSION_LINE_BYTES, (size_t)archive_bytes};
    const char *line = parts->archive.data + parts->archive.len;
    const char *end =
        memchr(line, '\n', MIN(rest - parts->archive.len, (size_t)METADATA_BYTES_MAX));
    if (!end)
        return false;
    parts->merge_base = (struct bytes){end + 1, (size_t)(file.data + file.len - end) - 1};
    return read_metadata_line(pool, (struct bytes){line, (size_t)(end - line)}, meta, parts) &&
           meta->steps > 0;
}

static bool find_part(struct bytes file, int64_t at, int64_t len, struct bytes *out)
{
    if (at < SESSION_HEAD_BYTES || at > (int64_t)file.len || len < 0 ||
        len > (int64_t)file.len - at)
        return false;
    *out = (struct bytes){file.data + at, (size_t)len};
    return true;
}

static int64_t number_in(const json_t *doc, const char *key)
{
    const json_t *value = json_object_get(doc, key);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

static bool find_parts(const json_t *doc, struct stored_parts *parts)
{
    const struct bytes file = parts->file;
    const int64_t index_at = number_in(doc, "index_at");
    parts->plain_files = number_in(doc, "plain_files");
    return parts->plain_files >= 0 && parts->plain_files <= (int64_t)file.len &&
           find_part(file, index_at, number_in(doc, "archive_bytes"), &parts->archive) &&
           find_part(file, index_at,
                     (int64_t)parts->archive.len + parts->plain_files * INDEX_BYTES_PER_FILE,
                     &parts->index) &&
           find_part(file, number_in(doc, "merge_base_at"), number_in(doc, "merge_base_bytes"),
                     &parts->merge_base) &&
           parts->merge_base_sha256;
}

static bool read_appended_form(struct pool *pool, struct session_metadata *meta,
                               struct stored_parts *parts)
{
    char text[SESSION_HEAD_BYTES]; /* a copy, since a step may rewrite it at any time */
    struct session_head head;
    if (parts->file.len < sizeof text)
        return false;
    memcpy(text, parts->file.data, sizeof text);
    if (!session_head_parse(pool, text, &head) || head.metadata_bytes > METADATA_BYTES_MAX ||
        !find_part(parts->file, head.metadata_at, head.metadata_bytes, &parts->metadata) ||
        memcmp(session_head_hash(text, parts->metadata).hex, text + SESSION_HEAD_HASH_AT,
               SHA256_HEX_LEN) != 0)
        return false;
    parts->file.len = (size_t)(head.metadata_at + head.metadata_bytes);
    parts->sealed_at_ms = head.sealed_at_ms;
    const json_t *doc = read_metadata_line(pool, parts->metadata, meta, parts);
    meta->steps = head.steps;
    meta->execution_id = head.execution_id;
    meta->time_ms = head.time_ms;
    meta->expires_at_ms = head.expires_at_ms;
    return doc && find_parts(doc, parts) &&
           MAX(head.time_ms, head.sealed_at_ms) < INT64_MAX / 2000000;
}

bool stored_read_metadata(struct pool *pool, struct bytes stored, struct session_metadata *meta,
                          struct stored_parts *parts, struct error *err)
{
    if (stored.len < SESSION_VERSION_LINE_BYTES)
        return damaged(err);
    struct error unread;
    json_auto_t *first_line =
        doc_parse((struct bytes){stored.data, SESSION_VERSION_LINE_BYTES}, 1, &unread);
    const int64_t form = number_in(first_line, "version");
    if (form > SESSION_FORM_VERSION)
        return fail(err, REASON_SESSION, "a later sbx stored it; this one reads up to form %d",
                    SESSION_FORM_VERSION);
    if (form < 1 || !doc_is(first_line, "session"))
        return damaged(err);
    *parts = (struct stored_parts){(int)form, stored};
    return ((form == SESSION_FORM_VERSION ? read_appended_form(pool, meta, parts)
                                          : read_whole_form(pool, first_line, meta, parts)) &&
            meta->expires_at_ms) ||
           damaged(err);
}

struct bytes stored_hashed_part(const struct stored_parts *parts)
{
    return (struct bytes){parts->archive.data,
                          parts->archive.len + (size_t)parts->plain_files * SHA256_HEX_LEN};
}

struct loader {
    struct pool *pool;
    const struct stored_parts *parts;
    struct files *files;
    int64_t plain_files;
};

static bool find_content(struct loader *loader, int64_t size, struct file *file)
{
    const struct stored_parts *parts = loader->parts;
    const int64_t number = loader->plain_files++;
    if (number >= parts->plain_files)
        return false;
    const char *hashes = parts->archive.data + parts->archive.len;
    const char *offsets = hashes + parts->plain_files * SHA256_HEX_LEN;
    uint64_t offset;
    memcpy(file->sha256.hex, hashes + number * SHA256_HEX_LEN, SHA256_HEX_LEN);
    memcpy(&offset, offsets + (size_t)number * sizeof offset, sizeof offset);
    return is_sha256_hex(file->sha256.hex) &&
           find_part(parts->file, (int64_t)le64toh(offset), size, &file->content);
}

static bool load_entry(void *context, const struct archive_member *entry, struct error *err)
{
    struct loader *loader = context;
    POOL_PUSH(loader->pool, loader->files,
              (struct file){pool_strdup(loader->pool, entry->path), bytes_of(""),
                            .is_executable = entry->kind == ENTRY_FILE && entry->mode & S_IXUSR,
                            .kind = entry->kind == ENTRY_DIR    ? FILE_DIR
                                    : entry->kind == ENTRY_LINK ? FILE_LINK
                                                                : FILE_PLAIN,
                            .stamp = {true, entry->mode, MAX(entry->modified_ns, 0), true}});
    if (entry->kind != ENTRY_FILE || loader->parts->form != SESSION_FORM_VERSION)
        return !entry->withheld || damaged(err);
    return (entry->withheld == WITHHELD_UNCHANGED &&
            find_content(loader, entry->size, &loader->files->items[loader->files->count - 1])) ||
           damaged(err);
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

bool stored_read_merge_base(struct pool *pool, const struct stored_parts *parts,
                            struct merge_base *out, struct error *err)
{
    struct bytes rest = parts->merge_base;
    *out = (struct merge_base){parts->sealed_at_ms};
    bool ok = parts->merge_base_sha256 ? strcmp(sha256_of(rest).hex, parts->merge_base_sha256) == 0
                                       : rest.len == 0;
    for (bool is_time = parts->form != SESSION_FORM_VERSION; ok && rest.len > 0; is_time = false) {
        json_auto_t *doc = doc_parse(bytes_take_line(&rest), 1, err);
        const struct node line = {.value = doc};
        ok = doc && (is_time ? read_time(FIELD(&line, "sealed_at"), &out->sealed_at_ms, err)
                             : read_merge_base_entry(pool, &line, &out->files, err));
    }
    return ok || damaged(err);
}

bool stored_read_files(struct pool *pool, const struct stored_parts *parts,
                       const struct session_metadata *meta, struct files *files, struct error *err)
{
    const struct export_request request = {true, .max_bytes = meta->size, .max_count = meta->files,
                                           .only_changes = true};
    struct loader loader = {pool, parts, files};
    struct archive_reader reader = {&request, {load_entry, load_content, .context = &loader}};
    *files = (struct files){0};
    return (strcmp(sha256_of(stored_hashed_part(parts)).hex, meta->sha256) == 0 &&
            archive_reader_feed(&reader, parts->archive, err) && reader.is_done &&
            loader.plain_files == parts->plain_files) ||
           damaged(err);
}

bool stored_check_contents(const struct stored_parts *parts, const struct files *files,
                           struct error *err)
{
    for (size_t i = 0; parts->form == SESSION_FORM_VERSION && i < files->count; i++) {
        const struct file *file = &files->items[i];
        const bool is_stored =
            (uintptr_t)file->content.data - (uintptr_t)parts->file.data < parts->file.len;
        if (is_stored && strcmp(sha256_of(file->content).hex, file->sha256.hex) != 0)
            return damaged(err);
    }
    return true;
}
