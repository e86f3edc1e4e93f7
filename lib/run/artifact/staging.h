/* Where a run's files wait while they are judged: drafts/KEY in the state directory, each under a
 * number, so that no tool is ever handed a name that the program chose. They are the run's for as
 * long as its record is locked, and sbx-reap's after that. */
#pragma once

#include "state/state.h"

#define STAGING_DIR "drafts"

struct staging {
    const struct state *state;
    const char *key; /* the run's */
    int fd;          /* -1 until there is a staged file */
};

/* Both return -1 with errno. */
int staged_file_create(struct staging *staging, size_t number);
int staged_file_open(const struct staging *staging, size_t number);

struct staged_file_name {
    char text[24];
};

struct staged_file_name staged_file_name(size_t number);
/* The directory's absolute path, with no link in it. NULL with errno. */
const char *staging_path(struct pool *pool, const struct staging *staging);

void staging_discard(struct staging *staging);
#define AUTO_STAGING CLEANUP(staging_discard)
