/* The file that --diff names. It is written only once a run has ended, so a program never finds it
 * in its directory, and a refusal leaves an earlier patch as it is. Threads may share one. */
#pragma once

#include <pthread.h>

#include "run/changes/patch.h"

struct diff_file {
    const char *path;
    const char *real_path; /* NULL for a pipe or a device */
    int fd;                /* of such a one, which takes all patches; otherwise -1 */
    pthread_mutex_t lock;
    bool is_emptied;
    unsigned count; /* of the patches so far. The second goes to FILE.2, and so on. */
};

/* Checks that it can be written. NULL on failure. */
struct diff_file *diff_file_open(struct pool *pool, const char *path, struct error *err);
/* Sets `location` either way. False with errno, and then no part of the patch is in a file. */
MUST_USE bool diff_file_write(struct diff_file *file, const struct change_set *set,
                              const char **location);
