/* A run as one step of a session, or as one that starts from a session's files and changes nothing
 * there. The calls come in this order, and each does nothing for a job that is neither. */
#pragma once

#include "run/job/backend.h"
#include "run/lifecycle/scheduler.h"
#include "run/session/store.h"

/* Once its sandbox is planned, and before its contract is used up: waits its turn, takes the
 * session for this run alone, and refuses one that cannot resume. `task` may be NULL. If it has to
 * wait, it lists `waiter`. Whether it fails or not, step_close follows. */
MUST_USE bool step_open(struct job *job, const struct state *state, enum tier tier,
                        struct task *task, struct waiter *waiter, struct error *err);
/* Once the run's start is on record. Whether it fails or not, step_end follows. */
MUST_USE bool step_begin(const struct job *job, struct error *err);
/* After any install: adds the session's files to the job's, and takes their size off its memory.
 * A live job is instead left with what its sandbox lacks, in its files, inputs and removals, and
 * with its inline code. */
MUST_USE bool step_restore(struct job *job, struct error *err);
/* While the sandbox is dead but still there: stores the workspace, if the program exited by itself.
 * A live job's is stored whatever the ending, while its sandbox is frozen. The result's
 * `session.is_saved` tells whether it was, and if it cannot be, the ending says so. */
void step_save(struct sandbox *sandbox, const struct job *job);
/* Records what became of the session. If it fails, that is left to sbx-reap. */
MUST_USE bool step_end(const struct job *job, struct error *err);
void step_close(const struct job *job);

/* For a live job, from step_open on. */

const struct session *step_session(const struct job *job);
/* Counts from 1. */
int64_t step_number(const struct job *job);
/* The execution id of the last step that was stored, which is this one once it is saved; or NULL.
 */
const char *step_last_stored(const struct job *job);
/* All of them, to fill a new sandbox. Before step_save. */
MUST_USE bool step_stored_files(const struct job *job, struct files *out, struct error *err);
/* Before step_end, if the sandbox is to outlast the step, saved or not. False if it must be ended
 * all the same, since the store could not be told of this step's risk and approval. */
bool step_stays_live(const struct job *job);
