/* The audit log: append-only, and each record holds the hash of the one before. */
#pragma once

#include "doc/json.h"
#include "state/state.h"

#define AUDIT_SEGMENT_BYTES (16 * MIB)

enum durability { AUDIT_BUFFERED, AUDIT_SYNCED };

/* Gives each record its time, seq, prev and hash, and appends all of them or none. */
MUST_USE bool audit_append(const struct state *state, json_t *const records[], size_t count,
                           enum durability durability, struct error *err);
