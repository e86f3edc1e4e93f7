/* Private to this directory. Each ecosystem's installer is a job of its own on the same back end,
 * which reaches the mirror and sees nothing of the program. What it installs comes back on its
 * stdout. */
#pragma once

#include "run/install/bundle.h"
#include "run/job/backend.h"

/* What would install a job's packages. */
struct installer_identity {
    const char *script;
    const struct runtime *runtime;
    const char *interpreter; /* its path, or its image */
    enum arch arch;
};

/* Starts nothing. */
MUST_USE bool installer_identify(struct backend *backend, const struct job *job,
                                 const struct mirror *mirror, struct installer_identity *out,
                                 struct error *err);
/* On failure, the result's ending says why. */
MUST_USE bool installer_run(struct backend *backend, struct job *job,
                            const struct capability *grant, bool wants_bytecode,
                            struct bundle *out);
