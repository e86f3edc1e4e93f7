/* A prepared sandbox from its start to its clean-up. */
#pragma once

#include "run/lifecycle/streams.h"

/* Fills in the result, but for the output, which streams_close then delivers. `cleanup_err` says
 * why, if the clean-up is left pending. */
void supervise(const struct backend *backend, struct sandbox *sandbox, const struct job *job,
               const struct relay *relay, struct streams *streams, struct error *cleanup_err);

/* For a job whose provisions are being gathered: by when its program must have started. */
int64_t start_deadline_ms(const struct job *job);
/* Whether that time has passed or the run is cancelled. If so, it sets the ending. */
bool start_is_called_off(const struct job *job);

/* `when` completes "the run was cancelled". */
void ending_by_cancellation(struct result *result, const char *when);
