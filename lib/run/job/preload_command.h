/* How to start a Python that imports its runtime's `preload` modules, and then waits for a job. */
#pragma once

#include "run/job/backend.h"

struct preload_host {
    struct strings command; /* the runtime's, as this sandbox has it */
    struct bytes library;   /* a front end of sandbox/jail/preload */
    const char *path;
    int64_t cpu_count;
};

struct preload_command {
    struct strings argv;
    struct strings env;      /* that of a job which sets nothing, and LD_PRELOAD */
    struct files home_files; /* with paths relative to HOME */
};

/* Kept in the sandbox's pool. */
struct preload_command preload_command_for(const struct sandbox *sandbox,
                                           const struct preload_host *host);
