#include "run/session/stored.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

bool stored_read_facts(struct pool *pool, struct bytes stored, struct session_facts *facts,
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
    return (doc && session_facts_read(pool, doc, facts, err) && facts->sha256 &&
            facts->expires_at_ms && facts->steps > 0) ||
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

static bool is_merge_base_whole(const struct stored_parts *parts)
{
    return parts->merge_base_sha256
               ? strcmp(sha256_of(parts->merge_base).hex, parts->merge_base_sha256) == 0
               : parts->merge_base.len == 0;
}

bool stored_read_files(struct pool *pool, const struct stored_parts *parts,
                       const struct session_facts *facts, struct files *files,
                       struct merge_base *merge_base, struct error *err)
{
    const struct export_request request = {true, .max_bytes = facts->size,
                                           .max_count = facts->files};
    struct loader loader = {pool, files};
    struct archive_reader reader = {&request, {load_entry, load_content, .context = &loader}};
    return (strcmp(sha256_of(parts->archive).hex, facts->sha256) == 0 &&
            archive_reader_feed(&reader, parts->archive, err) && reader.is_done &&
            is_merge_base_whole(parts) &&
            merge_base_read(pool, parts->merge_base, merge_base, err)) ||
           damaged(err);
}

static bool cannot_write(struct error *err)
{
    return fail_errno(err, REASON_STATE, "cannot write to the state directory");
}

static bool flush(struct draft *draft, size_t threshold, struct error *err)
{
    const struct bytes piece = buf_bytes(&draft->waiting);
    if (piece.len < threshold)
        return true;
    if (lseek(draft->fd, SESSION_HEAD_BYTES + draft->archive_bytes, SEEK_SET) < 0 ||
        !fd_write_all(draft->fd, piece.data, piece.len))
        return cannot_write(err);
    sha256_add(&draft->hash, piece);
    draft->archive_bytes += (int64_t)piece.len;
    buf_resize(&draft->waiting, 0);
    return true;
}

static bool draft_entry(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct draft *draft = context;
    if (entry->withheld) {
        draft->withheld |= 1U << entry->withheld;
        return true;
    }
    draft->is_skipping =
        entry->kind == ENTRY_FILE && sorted_strings_have(&draft->left_out, entry->path);
    if (draft->is_skipping)
        return true;
    draft->size += entry->size;
    draft->files++;
    archive_add_member(&draft->waiting, entry);
    return true;
}

static bool draft_content(void *context, struct bytes content, struct error *err)
{
    struct draft *draft = context;
    if (draft->is_skipping)
        return true;
    if (draft->redactor.literals->count > 0)
        redactor_feed(&draft->redactor, content, &draft->waiting);
    else
        buf_add(&draft->waiting, content.data, content.len);
    return flush(draft, 256 * KIB, err);
}

static bool draft_entry_end(void *context, const struct archive_member *entry, struct error *err)
{
    (void)entry;
    struct draft *draft = context;
    if (draft->redactor.literals->count > 0)
        redactor_end(&draft->redactor, &draft->waiting);
    return flush(draft, 256 * KIB, err);
}

struct archive_sink draft_begin(struct draft *draft)
{
    sha256_begin(&draft->hash);
    return (struct archive_sink){draft_entry, draft_content, draft_entry_end, draft};
}

bool draft_finish(struct pool *pool, struct draft *draft, struct session_facts *facts,
                  const struct merge_base *merge_base, struct error *err)
{
    archive_add_end(&draft->waiting, (struct unlisted){0});
    if (!flush(draft, 0, err))
        return false;
    facts->size = draft->size;
    facts->files = draft->files;
    facts->sha256 = pool_strdup(pool, sha256_end(&draft->hash).hex);
    json_auto_t *doc = session_document(facts, SESSION_SUSPENDED);
    AUTO_BUF struct buf lines = {0};
    merge_base_add(&lines, merge_base);
    put_text(doc, "merge_base_sha256", sha256_of(buf_bytes(&lines)).hex);
    doc_add_line(&draft->waiting, doc);
    buf_add(&draft->waiting, lines.data, lines.len);
    const char *head = pool_printf(
        pool, "%-*s\n", SESSION_HEAD_BYTES - 1,
        pool_printf(pool, "{\"kind\":\"session\",\"version\":%d,\"pack_bytes\":%" PRId64 "}",
                    SESSION_FORM_VERSION, draft->archive_bytes));
    return (fd_write_all(draft->fd, draft->waiting.data, draft->waiting.len) &&
            lseek(draft->fd, 0, SEEK_SET) == 0 &&
            fd_write_all(draft->fd, head, SESSION_HEAD_BYTES) && fsync(draft->fd) == 0) ||
           cannot_write(err);
}

void draft_free(struct draft *draft)
{
    fd_close(&draft->fd);
    redactor_free(&draft->redactor);
    buf_free(&draft->waiting);
}
