/* The changes in a working directory: the upper layer of its overlay, against the host's files. Of
 * those it reads only what the upper layer replaces. No program may be running. */
#pragma once

#include "run/changes/change_set.h"
#include "run/job/workdir.h"

struct overlay_findings {
    struct strings git_dirs; /* absolute: those that the program wrote to */
    struct strings hooks;    /* relative: what the host's repositories run as hooks */
    struct error ignore_trouble;
};

/* `reserved` are relative paths that count as hidden, on top of the working directory's own. */
void changes_from_overlay(const struct workdir *workdir, const struct strings *reserved,
                          struct change_set *set, struct overlay_findings *out);
