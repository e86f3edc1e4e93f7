/* How the end of a run is put into words, alike for every back end. */
#pragma once

#include "run/job/job.h"

void ending_by_status(struct result *result, int wait_status);
void ending_by_limit(const struct job *job, enum limit limit, int64_t seen);
/* On the kernel's word. `peak_bytes` may be UNMEASURED. */
void ending_by_out_of_memory(const struct job *job, int64_t peak_bytes);
/* `when` completes "the run was cancelled". */
void ending_by_cancellation(struct result *result, const char *when);
/* Adds it to the message, after a semicolon. */
void ending_add_clause(struct result *result, const char *clause);
