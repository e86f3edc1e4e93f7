/* A prepared sandbox from its start to its clean-up. */
#pragma once

#include "exec/streams.h"

/* Fills in the result, but for the output, which streams_close then delivers. `cleanup_err` says
 * why, if the clean-up is left pending. */
void supervise(const struct backend *backend, struct sandbox *sandbox, const struct job *job,
               const struct relay *relay, struct streams *streams, struct error *cleanup_err);

/* `when` completes "the run was cancelled". */
void ending_by_cancellation(struct result *result, const char *when);
