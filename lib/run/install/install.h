/* The install phase. Packages come from the cache, or else from an installer, and then go into the
 * cache. A local sandbox mounts them from there. For a pod or a session they join the workspace as
 * plain files. */
#pragma once

#include "run/job/backend.h"

/* Adds the packages to what the job is given. On failure, the result's ending says why. */
MUST_USE bool install_packages(struct backend *backend, struct job *job);
