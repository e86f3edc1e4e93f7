/* One number for all the files of a small workspace. A pod's agent sends it with the program's end,
 * so that a run which changed nothing needs no further exchange. */
#pragma once

#include "sandbox/workspace/baseline.h"

struct workspace_summary {
    uint64_t key; /* 0: there is none, as of a large workspace */
    uint64_t hash;
};

/* Nothing may still run in the workspace. */
struct workspace_summary workspace_summarize(int workspace);
/* Whether the workspace held these files and links, and no others. */
bool summary_matches(struct workspace_summary summary, const struct files *files);
