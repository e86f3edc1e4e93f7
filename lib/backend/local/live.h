/* Private to this directory: a sandbox that outlasts its steps. */
#pragma once

#include "backend/local/sandbox.h"

enum { STEP_SERVER_TASKS = 1 }; /* which no step is charged for */

/* live.c: the back end's calls of those names. */
bool local_check_step(struct sandbox *base, const struct job *step, struct sandbox_room incoming,
                      struct error *err);
bool local_begin_step(struct sandbox *base, const struct job *step, struct sandbox_room incoming,
                      struct error *err);
bool local_end_step(struct sandbox *base, struct error *err);
bool local_mark_stored(struct sandbox *base, struct error *err);
/* A step's wall clock starts only once its files have come, which init cannot see. So while the
 * holder is awake, it moves init's deadline on, by no more than the start timeout. */
void local_extend_step(struct local_sandbox *sandbox);
void local_forget_step(struct local_sandbox *sandbox);

/* live_plan.c. The first stands for runtime_locate. The second comes last. */
MUST_USE bool live_locate_runtimes(struct local_sandbox *sandbox, struct error *err);
MUST_USE bool live_finish_plan(struct local_sandbox *sandbox, struct error *err);
bool live_needs_proxy(const struct policy *policy, const struct tenant *tenant);
