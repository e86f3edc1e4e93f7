/* One job in its sandbox, from the start of its program to its death. */
#pragma once

#include "run/job/backend.h"
#include "run/supervise/streams.h"

/* Runs the job in a warm sandbox like `planned`, or else in that one, and returns which. It is dead
 * but still there, for exports and then sandbox_destroy. Fills in the result, but for the output,
 * which streams_close delivers. */
struct sandbox *supervise(struct sandbox *planned, const struct job *job, struct streams *streams);

/* Plans a sandbox, supervises and destroys it: for a job that leaves only its output. */
void supervise_alone(struct backend *backend, const struct job *job);
