/* The install phase. Each ecosystem's installer is a job of its own on the same back end, which
 * reaches the mirror and sees nothing of the program. What it installs comes back on its stdout and
 * joins the workspace as plain files, so a back end knows nothing of packages. */
#pragma once

#include "run/lifecycle/backend.h"

/* Points the job at a copy of its contract that has the packages among its files. On failure, the
 * result's ending says why. */
MUST_USE bool install_packages(const struct backend *backend, struct job *job,
                               struct error *cleanup_err);

/* Lets the program find an ecosystem's packages, if it cannot yet. */
void install_add_search_paths(struct job *job, enum ecosystem ecosystem);
