/* Trouble at the boundary, as opposed to a program that merely failed. */
#pragma once

#include "ops/audit/history.h"

enum { CLEANUPS_PENDING_MAX = 2048 };

/* These two return an array of `alert` documents, which the caller owns. Give the first every
 * record of a run, in order. */
json_t *alerts_of_record(const struct run_history *history, json_t *record);
/* The clean-ups that sbx-reap should have finished by now, each once. */
json_t *alerts_overdue(const struct run_history *history, int64_t now_ms);
