/* The install phase. Each ecosystem's installer is a job of its own on the same back end, which
 * reaches the mirror and sees nothing of the program. What it installs comes back on its stdout and
 * joins the workspace as plain files, so a back end knows nothing of packages. */
#pragma once

#include "run/job/backend.h"

/* Adds the packages to the job's files. On failure, the result's ending says why. */
MUST_USE bool install_packages(struct backend *backend, struct job *job);
