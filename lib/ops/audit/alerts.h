/* Trouble at the boundary, as opposed to a program that merely failed. `pending` is a JSON object
 * of the clean-ups that the log has left open so far: under each contract's digest, the record that
 * first said so. */
#pragma once

#include "core/json/json.h"

/* These two return an array of `alert` documents, which the caller owns. */
json_t *alerts_of_record(json_t *pending, json_t *record);
/* The clean-ups that sbx-reap should have finished by now, each once. */
json_t *alerts_overdue(json_t *pending, int64_t now_ms);

enum cleanup_change { CLEANUP_UNCHANGED, CLEANUP_TOO_MANY, CLEANUP_COMPLETED };

/* Updates `pending`. With CLEANUP_COMPLETED, `waited_ms` is for how long the clean-up was in it. */
enum cleanup_change cleanups_track(json_t *pending, json_t *record, int64_t *waited_ms);
