/* A job's sandbox, from its spec to its end. */
#pragma once

#include "run/job/backend.h"

struct sandbox_spec sandbox_spec_for(const struct request *request,
                                     const struct authority *authority);

/* For all of the job's files, and `more`. */
struct sandbox_room sandbox_room_for(const struct job *job, const struct files *more);

/* Tells the result what the job would run in. NULL on failure, and then the ending says why. */
struct sandbox *sandbox_plan(struct backend *backend, const struct job *job);
/* Once the job has all that it is given: sets the owner, the room and the limits. */
void sandbox_fit(struct sandbox *sandbox, const struct job *job);
/* Lists what it will make in its owner's record first. sandbox_destroy follows even a failure. */
MUST_USE bool sandbox_create(struct sandbox *sandbox, bool is_synced, struct error *err);
/* Tells the result if something is left. */
void sandbox_destroy(struct sandbox *sandbox, const struct job *job);
