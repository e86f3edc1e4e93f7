/* Writes changes back to the host's directory: all of them, or none. */
#pragma once

#include "run/changes/change_set.h"
#include "state/state.h"

struct apply_request {
    const struct change_set *set;
    const struct state *state;
    const char *root;
    struct stat root_info; /* as the run saw it */
    struct timespec began;
    const char *patch;
    const char *tenant_id;
};

/* Returns whether they were written. `err` says why not, or else what is left to clean up. */
MUST_USE bool changes_apply(const struct apply_request *request, struct error *err);
