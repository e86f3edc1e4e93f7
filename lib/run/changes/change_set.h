/* The files that a program changed, each with its content before and after, in memory. */
#pragma once

#include <sys/stat.h>

#include "contract/result/change_report.h"

/* `git apply` takes no patch of 1Gi. */
#define CHANGE_BYTES_MAX (512 * MIB)
enum { CHANGE_COUNT_MAX = 100000, OMITTED_NAMED_MAX = 100 };
/* Bounds on the search for them. */
enum { CHANGE_ENTRIES_MAX = 2000000, CHANGE_SEARCH_MS = 120000 };

struct file_version {
    mode_t mode;          /* of a plain file or a link; 0: there is none */
    struct bytes content; /* with a NUL after it */
};

struct change {
    const char *path;
    struct file_version before;
    struct file_version after;
    struct change *renamed; /* the other half of a rename, or NULL */
    bool is_conflict;       /* the host's file changed during the run */
    bool is_quarantined;
};

struct change_set {
    struct pool *pool;
    int64_t max_bytes; /* of all content, before and after */
    int64_t bytes;
    struct change *items;
    size_t count;
    struct omitted omitted[OMIT_END];
    struct strings removed_dirs; /* each comes after those in it */
    const char *prefix;          /* the directory's path in its repository, or "" */
    bool uses_sha256;            /* for the ids of that repository's objects */
};

/* 0100644, 0100755 or 0120000: all that git keeps of a mode. 0 stays 0. */
mode_t git_mode(mode_t mode);
enum change_kind change_kind(const struct change *change);
bool change_is_binary(const struct change *change);

void change_set_omit(struct change_set *set, enum omission cause, const char *path);
/* Whether one more change with that much content fits. If not, it is omitted. */
MUST_USE bool change_set_admit(struct change_set *set, const char *path, int64_t bytes);
/* After it was admitted. One that changes nothing is dropped. */
void change_set_add(struct change_set *set, struct change change);
/* Sorts by path, and pairs each deleted file with an added one of the same content. */
void change_set_finish(struct change_set *set);
const struct change *change_set_find(const struct change_set *set, const char *path);
bool change_set_is_complete(const struct change_set *set);
