/* The clean-ups that the log has left pending so far. `pending` is a JSON object, with the record
 * that first said "pending" under each contract's digest. */
#pragma once

#include "core/json/json.h"

enum cleanup_change { CLEANUP_UNCHANGED, CLEANUP_TOO_MANY, CLEANUP_COMPLETED };

/* With CLEANUP_COMPLETED, `waited_ms` is for how long the clean-up had been pending. */
enum cleanup_change cleanups_track(json_t *pending, json_t *record, int64_t *waited_ms);
