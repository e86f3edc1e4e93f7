/* An archive: what an export took, as one stream of bytes. It leaves a pod in this form, and a
 * session is stored in it, so the form cannot change.
 *
 * Each entry is a head, its path, and its content unless that was withheld. A head is, in
 * little-endian: kind (8 bits), withheld (8), mode (16), length of the path (32), size (64) and
 * time (64). Entries come in the order of a depth-first walk with sorted names, but for
 * export_puts_first. The last head has kind 0 and no path: its size, mode and time are the `count`,
 * `causes` and `left_behind` of struct unlisted. */
#pragma once

#include <limits.h>

#include "core/base/error.h"
#include "sandbox/workspace/export_request.h"
#include "sandbox/workspace/files.h"

enum {
    ARCHIVE_HEAD_BYTES = 24,
    ARCHIVE_PATH_MAX = FILES_PATH_MAX + 1 + NAME_MAX, /* room to name what is too deep */
    ARCHIVE_LISTED_MAX = 100,                         /* of entries that are withheld */
    ARCHIVE_LEFT_BEHIND_MAX = 10,                     /* and of those that are not selected */
};

enum withheld {
    WITHHELD_NOT,
    WITHHELD_KIND,
    WITHHELD_BYTES,
    WITHHELD_COUNT,
    WITHHELD_DEPTH,   /* past FILES_PATH_MAX or FILES_DEPTH_MAX */
    WITHHELD_CROWDED, /* a directory with too many names to sort */
    WITHHELD_UNREADABLE,
    WITHHELD_UNSELECTED, /* it is new or changed, but no glob matches it */
    WITHHELD_UNCHANGED,  /* for `only_changes`; it counts against the bounds, and all are listed */
    WITHHELD_END,
};

struct archive_member {
    enum entry_kind kind;
    enum withheld withheld;
    const char *path; /* relative, with no "." or "..", but otherwise any bytes */
    int64_t size;     /* of a file, or of a link's text */
    unsigned mode;    /* at most 0777 */
    int64_t modified_ns;
};

/* What was withheld past ARCHIVE_LISTED_MAX. */
struct unlisted {
    int64_t count;
    unsigned causes;     /* a bit for each enum withheld */
    int64_t left_behind; /* past ARCHIVE_LEFT_BEHIND_MAX */
};

void archive_add_member(struct buf *out, const struct archive_member *entry);
void archive_add_end(struct buf *out, struct unlisted unlisted);

bool archive_path_is_too_deep(const char *path);

/* Each entry is begun, given its content in pieces, and finished. It lasts only that long. */
struct archive_sink {
    bool (*begin)(void *context, const struct archive_member *entry, struct error *err);
    bool (*add)(void *context, struct bytes content, struct error *err);
    bool (*finish)(void *context, const struct archive_member *entry,
                   struct error *err); /* or NULL */
    void *context;
};

/* Trusts nothing: the sink gets only what the request selects and allows, no path twice, and
 * nothing beneath an entry that is not a directory. Set `request` and `sink`, and leave the rest
 * zero. */
struct archive_reader {
    const struct export_request *request;
    struct archive_sink sink;
    bool is_done;
    struct unlisted unlisted;

    char head[ARCHIVE_HEAD_BYTES + ARCHIVE_PATH_MAX + 1];
    size_t head_len;
    struct archive_member entry;
    int64_t content_left;
    char previous[ARCHIVE_PATH_MAX + 1];
    bool is_previous_a_dir;
    int64_t bytes;
    int64_t count;
    int64_t listed;
    int64_t left_behind;
};

/* Fails with the sink's error, or with REASON_RUNNER_LOST if this is not such an archive. */
MUST_USE bool archive_reader_feed(struct archive_reader *reader, struct bytes data,
                                  struct error *err);
