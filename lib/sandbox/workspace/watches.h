/* inotify on the directories of a workspace, for the change tracker. */
#pragma once

#include "core/base/pool.h"

struct watch {
    int id;
    const char *path; /* of the directory, when it was added */
};

struct watches {
    int fd;
    struct watch *items;
    size_t count;
    bool is_sorted;
    bool is_partial; /* a directory could not be watched */
};

enum watch_event {
    WATCH_OPENED,  /* perhaps for writing */
    WATCH_CLOSED,  /* after it was open for writing, or mapped so */
    WATCH_STATUS,  /* its mode or its times */
    WATCH_CREATED, /* or moved there */
    WATCH_CHANGED, /* its content; or the name has gone */
    WATCH_LOST,    /* anything may have happened to any file; it has no path */
};

/* Forgets the directories, so that they can be added under the paths that they have now. */
void watches_reset(struct watches *watches);
/* `path` and the list must last until the next reset. */
void watches_add(struct pool *pool, struct watches *watches, int dir, const char *path);
/* Reports all that has happened since the last call. */
void watches_read(struct watches *watches,
                  void (*report)(void *context, enum watch_event event, const char *path),
                  void *context);
