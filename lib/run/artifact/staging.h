/* Where a run's files wait while they are judged: drafts/KEY in the state directory, each under a
 * number, so that no tool is ever handed a name that the program chose. They are the run's for as
 * long as its record is locked, and sbx-reap's after that. */
#pragma once

#include "state/state.h"

#define DRAFTS_DIR "drafts"

struct drafts {
    const struct state *state;
    const char *key; /* the run's */
    int fd;          /* -1 until there is a draft */
};

/* Both return -1 with errno. */
int draft_create(struct drafts *drafts, size_t number);
int draft_open(const struct drafts *drafts, size_t number);

struct draft_name {
    char text[24];
};

struct draft_name draft_name(size_t number);
/* The directory's absolute path, with no link in it. NULL with errno. */
const char *drafts_path(struct pool *pool, const struct drafts *drafts);

void drafts_discard(struct drafts *drafts);
#define AUTO_DRAFTS CLEANUP(drafts_discard)
