/* Writes a step's files over whatever earlier steps have left: it follows no link, and no mode
 * stops it. Failures are false with errno set, and `path` names the file. */
#pragma once

#include <limits.h>

#include "helper/steps/protocol.h"
#include "sandbox/workspace/files.h"

/* A directory that gets its mode, and perhaps its time, once all files are written. */
struct pending_dir {
    enum step_place place;
    const char *path;
    mode_t mode;
    struct timespec time;
    size_t order;
};

struct placement {
    int tops[PLACE_COUNT];
    struct pool pool;
    struct timespec time; /* one for all files, so that make(1) does not depend on their order */
    struct {
        struct pending_dir *items;
        size_t count;
    } dirs;

    enum step_place place;
    char path[FILES_PATH_MAX + 1];
    const char *name; /* the end of `path` */
    int parent;
    struct wire_file head;
    int file;
    char link_text[PATH_MAX];
    int64_t bytes_left;
};

MUST_USE bool placement_open(struct placement *placement);
MUST_USE bool placement_remove(struct placement *placement, struct bytes path);
MUST_USE bool placement_begin_file(struct placement *placement, struct frame *frame);
MUST_USE bool placement_add_content(struct placement *placement, struct bytes content);
/* After a failure too. It deletes a file that is not whole, and is ready for the next step. */
void placement_finish(struct placement *placement);
