#include "helper/inspect/examine.h"

#include <magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/units.h"
#include "core/os/encoding.h"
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

void specimen_note(const struct specimen *specimen, enum hazard hazard, const char *format, ...)
{
    char *finding = specimen->examination->verdict.findings[hazard];
    if (*finding)
        return;
    const int used = specimen->depth > 0
                         ? snprintf(finding, FINDING_MAX, "%.60s, inside it, ", specimen->name)
                         : snprintf(finding, FINDING_MAX, "it ");
    va_list args;
    va_start(args, format);
    (void)vsnprintf(finding + used, (size_t)(FINDING_MAX + 1 - used), format, args);
    va_end(args);
}

struct bytes specimen_read(const struct specimen *specimen, int64_t offset, char *room)
{
    const ssize_t count = pread(specimen->fd, room, CHUNK_BYTES, offset);
    if (count < 0)
        specimen_note(specimen, HAZARD_UNREADABLE, "cannot be read");
    return (struct bytes){room, (size_t)MAX(count, 0)};
}

struct bytes specimen_read_text(const struct specimen *specimen, int64_t offset, char *room)
{
    const struct bytes chunk = specimen_read(specimen, offset, room);
    if (!specimen->is_utf16)
        return chunk;
    const size_t low = *specimen->head.data == '\xfe';
    for (size_t i = 0; i + 1 < chunk.len; i += 2)
        room[i / 2] = (char)(room[i + 1 - low] ? '\x80' : room[i + low]);
    return (struct bytes){room, chunk.len / 2};
}

bool specimen_expand(const struct specimen *specimen, int64_t bytes, int64_t max)
{
    struct examination *examination = specimen->examination;
    const bool fits = bytes <= max - examination->expanded_bytes;
    if (fits)
        examination->expanded_bytes += bytes;
    else
        specimen_note(specimen, HAZARD_BOMB, "expands to more than %s",
                      size_format_rounded(max).text);
    return fits;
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
static void survey(struct specimen *specimen)
{
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    /* More in a row than text can have. UTF-32 starts as UTF-16 does, and can have five. */
    const struct bytes nuls = {"\0\0\0\0\0\0", specimen->is_utf16 ? 6 : 1};
    const bool is_wide = specimen->is_utf16 || data_has_wide_text(specimen);
    struct secret_watch watch = secret_watch_begin(specimen);
    struct bytes chunk;
    for (int64_t at = 0; (chunk = specimen_read(specimen, at, room)).len > 0;) {
        at += (int64_t)chunk.len;
        specimen->has_nul |= memmem(room, chunk.len, nuls.data, nuls.len) != NULL;
        if (is_wide)
            chunk.len = drop_nuls(room, chunk.len);
        secret_watch_feed(&watch, chunk);
    }
    secret_watch_end(&watch);
}

void specimen_examine(struct specimen *specimen)
{
    static void (*const checks[])(const struct specimen *) = {
        check_program, check_markup,      check_table,  check_pdf,
        check_data,    check_office_part, check_archive};
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    specimen->extension = extension_of(specimen->name);
    specimen->head = specimen_read(specimen, 0, room);
    specimen->is_utf16 = starts_as_utf16(specimen->head);
    survey(specimen);
    specimen_identify(specimen);
    for (size_t i = 0; i < LEN(checks); i++)
        checks[i](specimen);
    specimen->head = (struct bytes){0};
}

struct verdict examine(const struct examiner *examiner, int fd, const char *name)
{
    struct examination examination = {examiner};
    struct specimen specimen = {&examination, fd, lseek(fd, 0, SEEK_END), name};
    int64_t by_ratio;
    if (__builtin_mul_overflow(specimen.size, examiner->max_expansion_ratio, &by_ratio))
        by_ratio = INT64_MAX;
    examination.archive_bytes_max =
        MIN(examiner->max_expanded_bytes, MAX(by_ratio, EXPANSION_FLOOR));
    specimen_examine(&specimen);
    if (specimen.size > 0 && !extension_fits(specimen.extension, specimen.media_type))
        specimen_note(&specimen, HAZARD_MISLEADING, "is %s, which its extension does not stand for",
                      specimen.media_type);
    memcpy(examination.verdict.media_type, specimen.media_type, sizeof specimen.media_type);
    return examination.verdict;
}
