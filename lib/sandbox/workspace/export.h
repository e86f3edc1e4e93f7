/* Turns a workspace into an archive, a piece at a time. Nothing may still run in the workspace. It
 * follows no link, and opens nothing but directories and plain files. */
#pragma once

#include "sandbox/workspace/archive.h"
#include "sandbox/workspace/changes.h"

enum { EXPORT_PIECE_BYTES = 64 * 1024 };

struct export_level {
    int fd;
    size_t path_len;
    struct buf names; /* end to end, each with its NUL */
    const char **sorted;
    size_t count;
    size_t next;
    bool is_unlocked; /* its mode was changed, to get in */
    unsigned mode;
};

/* A file that has the path and size of one in the baseline, while it is read to find out. */
struct comparison {
    const struct fingerprint *before; /* NULL: there is none under way */
    struct keyed_hash hash;
    struct archive_member entry;
    bool is_selected;
};

struct export_walk {
    const struct export_request *request;
    struct change_tracker *tracker; /* or NULL; set it after export_walk_open */
    bool is_done;                   /* the archive is whole */

    struct export_level levels[FILES_DEPTH_MAX + 1];
    size_t depth;
    size_t name_bytes; /* that the levels hold */
    int64_t matching_us;
    char path[ARCHIVE_PATH_MAX + 1];
    int file;
    int64_t file_left;
    int64_t bytes;
    int64_t count;
    int64_t listed;
    int64_t left_behind;
    struct comparison comparison;
    struct unlisted unlisted;
};

/* `workspace` may be an O_PATH descriptor. False with errno; either way, free it afterwards. */
MUST_USE bool export_walk_open(struct export_walk *walk, int workspace,
                               const struct export_request *request);
/* Appends at most EXPORT_PIECE_BYTES, or nothing after a stretch of names that are not selected.
 * False with errno: ETIME if the globs take too long. */
MUST_USE bool export_walk_next(struct export_walk *walk, struct buf *out);
void export_walk_free(struct export_walk *walk);

/* The whole walk, for a workspace on this host. */
MUST_USE bool export_dir(int workspace, struct archive_reader *reader, struct error *err);
/* The same with its tracker, which may be NULL, and counts only for `only_changes`. */
MUST_USE bool export_tracked_dir(int workspace, struct change_tracker *tracker,
                                 struct archive_reader *reader, struct error *err);
