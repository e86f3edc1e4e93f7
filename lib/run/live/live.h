/* A step in a live sandbox, from its runner's side. To the lifecycle that sandbox is one of a back
 * end like any other, whose calls go to the session's holder and to the step server. The calls come
 * in this order, and all but the first do nothing for a job that is not live. */
#pragma once

#include "run/job/backend.h"
#include "run/session/store.h"

/* Returns what stands for `planned` from here on. `holder_options` choose the same back end. */
struct sandbox *live_plan(struct sandbox *planned, struct job *job,
                          const struct strings *holder_options);

struct live_session {
    const struct session *session; /* whose lock is held */
    const char *last_stored;       /* or NULL */
    int64_t step_number;
};

/* Before the contract is used up: asks the holder, if there is one, and changes nothing. */
MUST_USE bool live_check(const struct job *job, const struct live_session *session,
                         struct error *err);
/* Again once the job has its files, which a pod may have no room for. */
MUST_USE bool live_check_room(const struct job *job, struct error *err);
/* Whether it needs a new sandbox, and so all that is stored. */
bool live_needs_sandbox(const struct job *job);
/* Before the job has a proxy. Starts a holder if it needs one. */
MUST_USE bool live_open(struct job *job, const struct files *stored, struct error *err);
/* Whether there is a sandbox that will outlast the step. */
bool live_survives(const struct job *job);
/* Whether, besides, the step's own files have arrived in it. */
bool live_may_store(const struct job *job);
/* Leaves the sandbox to its holder, with what the store now has, or else has it destroyed. */
void live_release(const struct job *job, bool may_stay, const char *last_stored);
/* Tells the result what became of the variables. */
void live_complete_result(const struct job *job);
/* Whatever came of the step, before the session's lock goes: a holder serves one runner at a time.
 */
void live_close(const struct job *job);
