/* A run as one step of a session. The calls come in this order, and each does nothing for a job
 * without one. */
#pragma once

#include "run/job/backend.h"

/* Once its sandbox is planned, and before its contract is used up: takes the session for this run
 * alone, and refuses one that cannot resume. Whether it fails or not, step_close follows. */
MUST_USE bool step_open(struct job *job, const struct state *state, enum tier tier,
                        struct error *err);
/* Once the run's start is on record. Whether it fails or not, step_end follows. */
MUST_USE bool step_begin(const struct job *job, struct error *err);
/* After any install: adds the session's files to the job's, and takes their size off its memory. */
MUST_USE bool step_restore(struct job *job, struct error *err);
/* While the sandbox is dead but still there: stores the workspace, if the program exited by itself.
 * If it cannot, the ending says so. */
void step_save(struct sandbox *sandbox, const struct job *job);
/* Records what became of the session. If it fails, that is left to sbx-reap. */
MUST_USE bool step_end(const struct job *job, struct error *err);
void step_close(const struct job *job);
