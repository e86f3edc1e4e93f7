/* A tenant's max_concurrent, across every runner that shares the state directory. A slot is a lock
 * on one byte of a file, so the kernel frees the slots of a runner that dies. */
#pragma once

#include "state/state.h"

struct tenant_slot {
    int fd; /* -1: none */
};

/* Sets `is_taken` if one of the tenant's first `count` slots was free. Never waits. */
MUST_USE bool tenant_slot_try(const struct state *state, const char *tenant_id, int64_t count,
                              struct tenant_slot *slot, bool *is_taken, struct error *err);
void tenant_slot_release(struct tenant_slot *slot);
