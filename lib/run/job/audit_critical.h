/* The closer watch on a critical run: more records, each synced. One that cannot be written is
 * lost, since a full disk must not stop a teardown. */
#pragma once

#include "run/job/job.h"
#include "state/audit.h"

enum durability durability_for(enum risk risk);
bool run_is_critical(const struct job *job);
/* Records `detail` under the name of the event, and takes it over. */
void audit_critical_event(const struct job *job, const char *event, json_t *detail);

/* Records the usage so far if `due_ms` has come. Returns when the next sample is due. */
int64_t audit_critical_sample(const struct job *job, int64_t due_ms);
