/* The closer watch on a critical run: more records, each synced. One that cannot be written is
 * lost, since a full disk must not stop a teardown. */
#pragma once

#include "run/lifecycle/backend.h"

bool witness_is_needed(const struct job *job);
/* Records `detail` under the name of the event, and takes it over. */
void witness_record(const struct job *job, const char *event, json_t *detail);

/* Records the usage so far if `due_ms` has come. Returns when the next sample is due. */
int64_t witness_sample(const struct job *job, int64_t due_ms);
