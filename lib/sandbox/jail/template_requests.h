/* Private to this directory: what a template's launcher and its interpreter are asked. Neither
 * request holds anything of a run. */
#pragma once

#include "sandbox/jail/inside.h"

enum { LAUNCHER_CONTROL_FD = 3, INTERPRETER_PID = 2, WARM_PROGRAM_PID = 2, FORK_PID = 3 };
enum { LAUNCH_VIEW_ENTRIES_MAX = 512, LAUNCH_VIEW_BYTES_MAX = 64 * 1024 };

/* From the runner. The descriptors are the new jail's control socket, and then the spec's. */
struct launch_request {
    struct jail_spec spec;
    unsigned user_id; /* in the template's user namespace */
    /* For each entry, its kind in a byte, its path and its source. Only what is used is sent. */
    char view[LAUNCH_VIEW_BYTES_MAX];
};

enum { SPEC_FDS_MAX = JAIL_CGROUPS_MAX + 2 };

/* Points at those of a request's descriptors that are open, in the order in which they are sent. */
static inline size_t spec_fds(struct jail_spec *spec, int *out[SPEC_FDS_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < spec->cgroups.task_file_count; i++)
        out[count++] = &spec->cgroups.task_files[i];
    if (spec->cgroups.freezer >= 0)
        out[count++] = &spec->cgroups.freezer;
    if (spec->interpreter >= 0)
        out[count++] = &spec->interpreter;
    return count;
}

/* From an init. The user namespace comes first, since it gives the right to enter the others. */
enum fork_fd {
    FORK_FD_USER,
    FORK_FD_PID,
    FORK_FD_MOUNT,
    FORK_FD_IPC,
    FORK_FD_UTS,
    FORK_FD_CONTROL,
    FORK_FD_GATE,
    FORK_FD_TASK_FILES,
};
_Static_assert(FORK_FD_TASK_FILES + JAIL_CGROUPS_MAX <= PASSED_FDS_MAX, "a request must fit");

struct fork_request {
    struct jail_spec spec;
    char user_order;
};
