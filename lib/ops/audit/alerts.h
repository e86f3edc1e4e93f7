/* Trouble at the boundary, as opposed to a program that merely failed. Each call appends `alert`
 * documents to the array `alerts`. */
#pragma once

#include "ops/audit/cleanups.h"

void alerts_of_record(json_t *pending, json_t *record, json_t *alerts);
/* The clean-ups that sbx-reap should have finished by now, each once. */
void alerts_overdue(json_t *pending, int64_t now_ms, json_t *alerts);
