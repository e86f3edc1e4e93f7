/* A sandbox's --workdir, from its plan until it is destroyed. Each call does nothing for a sandbox
 * that has none. */
#pragma once

#include "backend/local/sandbox.h"

/* After all else has joined the planned view. */
MUST_USE bool workdir_plan(struct local_sandbox *sandbox, struct error *err);
/* Before the jail is created. The search for secrets goes on while that is built. */
MUST_USE bool workdir_begin(struct local_sandbox *sandbox, struct error *err);
/* Before the run is sent: waits for the search, and tells init what to hide. */
MUST_USE bool workdir_send(struct local_sandbox *sandbox, struct error *err);
/* When init has reported the program's start. */
MUST_USE bool workdir_take_uppers(struct local_sandbox *sandbox, struct error *err);
void workdir_close(struct local_sandbox *sandbox);

/* What git needs in the sandbox's HOME, with paths relative to that. */
struct files workdir_home_files(const struct local_sandbox *sandbox);
