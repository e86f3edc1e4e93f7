/* Looking into one file, and into whatever it holds. Nothing is read whole: what an archive holds
 * goes into a spool, an entry at a time, and is examined there like any other file. */
#pragma once

#include "core/secret/filter.h"
#include "core/secret/redact.h"
#include "helper/inspect/protocol.h"

enum { NESTING_MAX = 6, ENTRIES_MAX = 10000, CHUNK_BYTES = 64 * 1024 };

struct examiner {
    struct secret_table secrets;
    struct strings credentials;
    int64_t max_expanded_bytes;
    int64_t max_expansion_ratio;
    struct secret_table secrets_in_data;
    struct magic_set *magic;
    int spools[NESTING_MAX];
};

/* Opens all that it will need, so call it before confinement. Set the first four fields. */
MUST_USE bool examiner_open(struct examiner *examiner, struct error *err);
struct file_verdict examine(const struct examiner *examiner, int fd, const char *name);

/* The rest is for the parts of this directory. */

enum handling {
    HANDLED_UNKNOWN,
    HANDLED_AS_TEXT,
    HANDLED_AS_TABLE,
    HANDLED_AS_PAGE,
    HANDLED_AS_XML,
    HANDLED_AS_DATA,
    HANDLED_BY_RUNNING,
};

/* What a file's name promises, and what a desktop or a browser would do on its word. */
struct extension {
    const char *spellings; /* each between blanks */
    enum handling handling;
    const char *types[3]; /* as in a contract; none: any */
    bool is_script;       /* so that a #! line tells nothing that the name did not */
};

struct examination {
    const struct examiner *examiner;
    struct file_verdict verdict;
    int64_t expanded_bytes;
    int64_t archive_bytes_max;
    int64_t entries;
};

struct inspected_file {
    struct examination *examination;
    int fd;
    int64_t size;
    const char *name;
    int depth;           /* how many archives it lies in */
    bool is_in_document; /* the nearest is a zip, as an office document is */
    const struct extension *extension;
    struct bytes head;
    bool is_utf16;
    bool has_nul;
    char media_type[MEDIA_TYPE_MAX + 1];
};

/* Set the first six fields. */
void file_examine(struct inspected_file *file);
void file_note(const struct inspected_file *file, enum hazard hazard, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Empty at the end. `room` holds CHUNK_BYTES. */
struct bytes chunk_read(const struct inspected_file *file, int64_t offset, char *room);
/* The same, but UTF-16 comes as a byte for each unit, which is ASCII only if the unit is. */
struct bytes chunk_read_text(const struct inspected_file *file, int64_t offset, char *room);
/* Counts bytes that came of unpacking. Past `max` in all, it notes a bomb and returns false. */
bool file_expand(const struct inspected_file *file, int64_t bytes, int64_t max);

/* Searches one stream by the policy's table, and for the run's own credentials. */
struct secret_watch {
    const struct inspected_file *file;
    struct secret_filter filter;
    struct redactor redactor;
    struct buf passed;
};

struct secret_watch secret_watch_begin(const struct inspected_file *file);
void secret_watch_feed(struct secret_watch *watch, struct bytes data);
void secret_watch_end(struct secret_watch *watch);

/* identify.c */
const struct extension *extension_of(const char *name);
bool extension_fits(const struct extension *extension, const char *media_type);
void file_identify(struct inspected_file *file);
#define OLE_MARK "\xd0\xcf\x11\xe0" /* the older office formats */
bool file_begins(const struct inspected_file *file, const char *mark);
bool file_starts_as_markup(const struct inspected_file *file);

/* Each does nothing to a file that is not of its kind. */
void check_program(const struct inspected_file *file);
void check_markup(const struct inspected_file *file);
void check_table(const struct inspected_file *file);
void check_pdf(const struct inspected_file *file);
void check_data(const struct inspected_file *file);
void check_office_part(const struct inspected_file *file);
void check_archive(const struct inspected_file *file);

/* archive.c: libarchive, for compressed streams or for bundles of files. NULL on failure. */
struct archive *archive_reader_new(bool is_stream);
void archive_reader_free(struct archive **archive);
#define AUTO_ARCHIVE CLEANUP(archive_reader_free)
