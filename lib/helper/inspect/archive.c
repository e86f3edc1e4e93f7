/* Archives, by what really comes out of them. A compressed stream is an archive of one entry, so
 * that what follows the end of a tar is counted too. */
#include <archive.h>
#include <archive_entry.h>
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "core/base/media.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "helper/inspect/examine.h"

struct unpacking {
    const struct inspected_file *file;
    struct archive *archive;
    bool is_stream;
    int64_t counted_bytes; /* of a tar that was itself unpacked: its entries add nothing to them */
};

void archive_reader_free(struct archive **archive)
{
    (void)archive_read_free(*archive);
}

/* Not all that libarchive has: some filters start programs, and mtree opens the files it names. */
struct archive *archive_reader_new(bool is_stream)
{
    static int (*const filters[])(struct archive *) = {archive_read_support_filter_gzip,
                                                       archive_read_support_filter_bzip2,
                                                       archive_read_support_filter_xz,
                                                       archive_read_support_filter_lzma,
                                                       archive_read_support_filter_lzip,
                                                       archive_read_support_filter_zstd,
                                                       archive_read_support_filter_lz4,
                                                       archive_read_support_filter_compress,
                                                       archive_read_support_format_raw,
                                                       archive_read_support_format_empty,
                                                       NULL};
    static int (*const formats[])(struct archive *) = {
        archive_read_support_format_zip,     archive_read_support_format_tar,
        archive_read_support_format_cpio,    archive_read_support_format_7zip,
        archive_read_support_format_rar,     archive_read_support_format_rar5,
        archive_read_support_format_ar,      archive_read_support_format_cab,
        archive_read_support_format_iso9660, NULL};
    struct archive *archive = archive_read_new();
    for (int (*const *support)(struct archive *) = is_stream ? filters : formats;
         archive && *support; support++)
        (void)(*support)(archive);
    if (archive && !is_stream) /* or entries could hide behind the end of a tar */
        (void)archive_read_set_format_option(archive, "tar", "read_concatenated_archives", "1");
    return archive;
}

/* With either slash, since it may be unpacked on Windows. */
static bool leaves_dir(const char *path)
{
    if (*path == '/' || *path == '\\' || (isalpha((uint8_t)*path) && path[1] == ':'))
        return true;
    for (const char *at = path; *at; at += strspn(at, "/\\")) {
        const size_t len = strcspn(at, "/\\");
        if (len == 2 && starts_with(at, ".."))
            return true;
        at += len;
    }
    return false;
}

static bool is_macro(const struct inspected_file *archive, const char *path)
{
    return strcasestr(path, "vbaProject.bin") || strcasestr(path, "xl/macrosheets/") ||
           strcasestr(path, "/activeX/activeX") ||
           (strstr(archive->media_type, "opendocument") &&
            (starts_with(path, "Basic/") || starts_with(path, "Scripts/")));
}

static void check_entry(const struct inspected_file *file, struct archive_entry *entry,
                        const char *path)
{
    const mode_t type = archive_entry_filetype(entry) ?: AE_IFREG; /* ar gives none */
    if (leaves_dir(path))
        file_note(file, HAZARD_UNSAFE_ARCHIVE, "has an entry that would leave its directory: %.60s",
                  path);
    if (archive_entry_hardlink(entry) || (type != AE_IFREG && type != AE_IFDIR))
        file_note(file, HAZARD_UNSAFE_ARCHIVE, "has a link or a special file: %.60s", path);
    if (type == AE_IFREG && (archive_entry_perm(entry) & (S_ISUID | S_ISGID)))
        file_note(file, HAZARD_UNSAFE_ARCHIVE, "has a set-id file: %.60s", path);
    if (is_macro(file, path))
        file_note(file, HAZARD_ACTIVE, "holds macros");
    if (strcasestr(path, "/embeddings/oleObject"))
        file_note(file, HAZARD_ACTIVE, "holds an embedded object");
}

static bool count(struct unpacking *unpacking, int64_t bytes)
{
    const int64_t counted = MIN(bytes, unpacking->counted_bytes);
    unpacking->counted_bytes -= counted;
    return file_expand(unpacking->file, bytes - counted,
                       unpacking->file->examination->archive_bytes_max);
}

static bool note_damage(const struct inspected_file *file)
{
    file_note(file, HAZARD_UNREADABLE, "is an archive that cannot be read to its end");
    return false;
}

/* The size that an entry claims counts too, since a hole at its end is never read. */
static bool spool_entry(struct unpacking *unpacking, struct archive_entry *entry,
                        struct inspected_file *inner)
{
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    const int64_t claimed = MAX(archive_entry_size(entry), 0);
    if (!count(unpacking, claimed))
        return false;
    if (lseek(inner->fd, 0, SEEK_SET) != 0)
        return note_damage(unpacking->file);
    for (la_ssize_t len; (len = archive_read_data(unpacking->archive, room, CHUNK_BYTES)) != 0;) {
        if (len < 0)
            return note_damage(unpacking->file);
        inner->size += len;
        if (!count(unpacking, MIN(len, MAX(inner->size - claimed, 0))))
            return false;
        if (!fd_write_all(inner->fd, room, (size_t)len))
            return note_damage(unpacking->file);
    }
    return true;
}

/* What gunzip would call it. libarchive undoes all layers of compression at once. */
static const char *name_in_stream(struct pool *pool, const char *name, int layers)
{
    for (const char *dot; layers-- > 0 && (dot = strrchr(path_basename(name), '.'));)
        name = pool_printf(pool, "%.*s%s", (int)(dot - name), name,
                           strcasecmp(dot, ".svgz") == 0 ? ".svg" : "");
    return name;
}

static bool take_entry(struct unpacking *unpacking, struct archive_entry *entry)
{
    AUTO_POOL struct pool pool = {0};
    const struct inspected_file *file = unpacking->file;
    struct examination *examination = file->examination;
    const char *path =
        unpacking->is_stream
            ? name_in_stream(&pool, file->name, archive_filter_count(unpacking->archive) - 1)
            : archive_entry_pathname(entry);
    if (!path)
        return note_damage(file);
    if (++examination->entries > ENTRIES_MAX) {
        file_note(file, HAZARD_BOMB, "has more than %d entries", ENTRIES_MAX);
        return false;
    }
    if (!unpacking->is_stream)
        check_entry(file, entry, path);
    if (archive_entry_is_encrypted(entry)) {
        file_note(file, HAZARD_UNREADABLE, "is encrypted");
        return true;
    }
    struct inspected_file inner = {examination,
                                   examination->examiner->spools[file->depth],
                                   0,
                                   path,
                                   file->depth + 1,
                                   file_begins(file, "PK")};
    const bool is_whole = spool_entry(unpacking, entry, &inner);
    if (is_whole)
        file_examine(&inner);
    if (ftruncate(inner.fd, 0) != 0)
        return note_damage(file);
    return is_whole && !*examination->verdict.findings[HAZARD_BOMB];
}

/* unzip goes by the record that ends a file, whatever the file starts with. */
static bool ends_as_zip(const struct inspected_file *file)
{
    enum { RECORD_BYTES = 22, TAIL_BYTES = 2 * CHUNK_BYTES }; /* 64Ki of comment may follow it */
    AUTO_FREE char *room = must_malloc(TAIL_BYTES);
    const int64_t start = MAX(file->size - TAIL_BYTES, 0);
    size_t len = chunk_read(file, start, room).len;
    len += chunk_read(file, start + (int64_t)len, room + len).len;
    static const char record[] = "PK\5\6\0\0\0\0"; /* on the first disk of one */
    return len >= RECORD_BYTES && memmem(room, len, record, sizeof record - 1);
}

void check_archive(const struct inspected_file *file)
{
    if (!media_is_archive(file->media_type) && !file_begins(file, "PK\3\4")) {
        if (!file_begins(file, OLE_MARK) && ends_as_zip(file)) /* Word keeps its theme so */
            file_note(file, HAZARD_MISLEADING, "has a zip archive behind its own content");
        return;
    }
    if (file->depth == NESTING_MAX) {
        file_note(file, HAZARD_BOMB, "is packed more than %d times over", NESTING_MAX);
        return;
    }
    const bool is_stream = media_is_compressed(file->media_type);
    const bool is_unpacked_tar = file->depth > 0 && ends_with(file->media_type, "tar");
    AUTO_ARCHIVE struct archive *archive = archive_reader_new(is_stream);
    if (!archive || lseek(file->fd, 0, SEEK_SET) != 0 ||
        archive_read_open_fd(archive, file->fd, CHUNK_BYTES) != ARCHIVE_OK ||
        (is_stream && archive_filter_count(archive) < 2)) { /* no filter knew it */
        note_damage(file);
        return;
    }
    struct unpacking unpacking = {file, archive, is_stream, is_unpacked_tar ? file->size : 0};
    struct archive_entry *entry;
    int outcome;
    while ((outcome = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
           outcome == ARCHIVE_WARN)
        if (!take_entry(&unpacking, entry))
            return;
    if (outcome != ARCHIVE_EOF)
        note_damage(file);
}
