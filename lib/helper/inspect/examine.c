#include "helper/inspect/examine.h"

#include <magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/units.h"
#include "helper/inspect/data.h"

/* A small archive may grow this far, whatever the ratio. */
#define EXPANSION_FLOOR (16 * MIB)

bool examiner_open(struct examiner *examiner, struct error *err)
{
    for (size_t i = 0; i < LEN(examiner->spools); i++)
        if ((examiner->spools[i] = memfd_create("spool", MFD_CLOEXEC)) < 0)
            return fail_errno(err, REASON_ISOLATION, "cannot make a spool");
    examiner->secrets_in_data = examiner->secrets;
    examiner->secrets_in_data.is_unseparated = true;
    const size_t bytes_max = CHUNK_BYTES;
    examiner->magic = magic_open(MAGIC_MIME_TYPE | MAGIC_NO_CHECK_COMPRESS | MAGIC_NO_CHECK_ELF);
    return (examiner->magic && magic_load(examiner->magic, NULL) == 0 &&
            magic_setparam(examiner->magic, MAGIC_PARAM_BYTES_MAX, &bytes_max) == 0) ||
           fail(err, REASON_ISOLATION, "libmagic cannot load its database");
}

void file_note(const struct inspected_file *file, enum hazard hazard, const char *format, ...)
{
    char *finding = file->examination->verdict.findings[hazard];
    if (*finding)
        return;
    const int used = file->depth > 0
                         ? snprintf(finding, FINDING_MAX, "%.60s, inside it, ", file->name)
                         : snprintf(finding, FINDING_MAX, "it ");
    va_list args;
    va_start(args, format);
    (void)vsnprintf(finding + used, (size_t)(FINDING_MAX + 1 - used), format, args);
    va_end(args);
}

struct bytes chunk_read(const struct inspected_file *file, int64_t offset, char *room)
{
    const ssize_t count = pread(file->fd, room, CHUNK_BYTES, offset);
    if (count < 0)
        file_note(file, HAZARD_UNREADABLE, "cannot be read");
    return (struct bytes){room, (size_t)MAX(count, 0)};
}

struct bytes chunk_read_text(const struct inspected_file *file, int64_t offset, char *room)
{
    const struct bytes chunk = chunk_read(file, offset, room);
    if (!file->is_utf16)
        return chunk;
    const size_t low = *file->head.data == '\xfe';
    for (size_t i = 0; i + 1 < chunk.len; i += 2)
        room[i / 2] = (char)(room[i + 1 - low] ? '\x80' : room[i + low]);
    return (struct bytes){room, chunk.len / 2};
}

bool file_expand(const struct inspected_file *file, int64_t bytes, int64_t max)
{
    struct examination *examination = file->examination;
    const bool fits = bytes <= max - examination->expanded_bytes;
    if (fits)
        examination->expanded_bytes += bytes;
    else
        file_note(file, HAZARD_BOMB, "expands to more than %s", size_format_rounded(max).text);
    return fits;
}

struct secret_watch secret_watch_begin(const struct inspected_file *file)
{
    const struct examiner *examiner = file->examination->examiner;
    const struct secret_table *table =
        data_media_type(file) ? &examiner->secrets_in_data : &examiner->secrets;
    return (struct secret_watch){file, {table, DATA_LOSS_REPORT}, {&examiner->credentials}};
}

void secret_watch_feed(struct secret_watch *watch, struct bytes data)
{
    if (*watch->file->examination->verdict.findings[HAZARD_SECRET] || watch->filter.count > 0)
        return;
    (void)secret_filter_feed(&watch->filter, data, &watch->passed);
    if (watch->redactor.literals->count > 0)
        redactor_feed(&watch->redactor, data, &watch->passed);
    watch->passed.len = 0;
}

void secret_watch_end(struct secret_watch *watch)
{
    (void)secret_filter_end(&watch->filter, &watch->passed);
    redactor_end(&watch->redactor, &watch->passed);
    if (watch->redactor.has_masked)
        file_note(watch->file, HAZARD_SECRET, "holds one of the run's credentials");
    if (watch->filter.count > 0)
        file_note(watch->file, HAZARD_SECRET, "holds %s", watch->filter.first_kind);
    secret_filter_free(&watch->filter);
    redactor_free(&watch->redactor);
    buf_free(&watch->passed);
}

static size_t drop_nuls(char *text, size_t len)
{
    size_t kept = 0;
    for (size_t i = 0; i < len; i++)
        if (text[i])
            text[kept++] = text[i];
    return kept;
}

/* The one pass that every file gets. */
static void survey(struct inspected_file *file)
{
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    /* More in a row than text can have. UTF-32 starts as UTF-16 does, and can have five. */
    const struct bytes nuls = {"\0\0\0\0\0\0", file->is_utf16 ? 6 : 1};
    const bool is_wide = file->is_utf16 || data_has_wide_text(file);
    struct secret_watch watch = secret_watch_begin(file);
    struct bytes chunk;
    for (int64_t at = 0; (chunk = chunk_read(file, at, room)).len > 0;) {
        at += (int64_t)chunk.len;
        file->has_nul |= memmem(room, chunk.len, nuls.data, nuls.len) != NULL;
        if (is_wide)
            chunk.len = drop_nuls(room, chunk.len);
        secret_watch_feed(&watch, chunk);
    }
    secret_watch_end(&watch);
}

void file_examine(struct inspected_file *file)
{
    static void (*const checks[])(const struct inspected_file *) = {
        check_program, check_markup,      check_table,  check_pdf,
        check_data,    check_office_part, check_archive};
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    file->extension = extension_of(file->name);
    file->head = chunk_read(file, 0, room);
    const uint64_t byte_order_mark = data_number(file->head, 0, 2);
    file->is_utf16 = byte_order_mark == 0xfeff || byte_order_mark == 0xfffe;
    survey(file);
    file_identify(file);
    for (size_t i = 0; i < LEN(checks); i++)
        checks[i](file);
    file->head = (struct bytes){0};
}

struct file_verdict examine(const struct examiner *examiner, int fd, const char *name)
{
    struct examination examination = {examiner};
    struct inspected_file file = {&examination, fd, lseek(fd, 0, SEEK_END), name};
    int64_t by_ratio;
    if (__builtin_mul_overflow(file.size, examiner->max_expansion_ratio, &by_ratio))
        by_ratio = INT64_MAX;
    examination.archive_bytes_max =
        MIN(examiner->max_expanded_bytes, MAX(by_ratio, EXPANSION_FLOOR));
    file_examine(&file);
    if (file.size > 0 && !extension_fits(file.extension, file.media_type))
        file_note(&file, HAZARD_MISLEADING, "is %s, which its extension does not stand for",
                  file.media_type);
    memcpy(examination.verdict.media_type, file.media_type, sizeof file.media_type);
    return examination.verdict;
}
