/* The files that leave a run, at each step of its lifecycle. */
#pragma once

#include "run/job/backend.h"

struct artifact_options {
    const char *dir; /* NULL: in the state directory */
    bool inlines;
};

/* Before the contract is used up. Makes nothing yet, and sets the job's `exports`. */
MUST_USE bool artifacts_plan(struct job *job, const struct artifact_options *options,
                             const struct state *state, struct error *err);
/* While the sandbox is dead but still there, or live and frozen: brings the files out.
 * `has_patch`: the other changed files go into one, and so are not left behind. */
void artifacts_gather(struct sandbox *sandbox, const struct job *job, bool has_patch);
/* The baseline of the job's files, if that has made one; its key is 0 if not. */
struct baseline artifacts_baseline(const struct job *job);
/* Once it is gone and its credentials are revoked, before the run's end is recorded: judges and
 * stores them. It is called for every run that was recorded as started. */
void artifacts_deliver(const struct job *job);
