/* A directory of the host that a program sees at its own path, through overlayfs. The host's files
 * are the lower layer, and all that the program writes is in the upper one. */
#pragma once

#include <time.h>

#include "contract/seal/authority.h"

struct overlay {
    const char *path; /* absolute, and without links */
    int lower;        /* the host's directory */
    int upper;        /* from the program's start until the sandbox is destroyed; otherwise -1 */
};

struct workdir {
    /* The first is the directory itself. Any others hold a git directory that lies outside it. */
    struct {
        struct overlay *items;
        size_t count;
    } overlays;
    const char *git_dir;        /* absolute; NULL if it is not the top of a work tree */
    const char *git_common_dir; /* with the objects and the refs */
    struct strings hidden;      /* relative to the first; the program saw nothing there */
    struct strings links;       /* the host's there, apart from those of installed packages */
    struct timespec began;      /* a host's file with a later ctime has changed meanwhile */
};

/* NULL if there is none. */
const struct data_mount *workdir_grant(const struct authority *authority);
