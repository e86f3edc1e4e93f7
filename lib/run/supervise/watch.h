/* The loop that carries a program's streams and holds it to its limits, until it has to end. */
#pragma once

#include "run/job/backend.h"
#include "run/supervise/streams.h"

/* Returns when the program started, on the steady clock, or 0. */
int64_t watch_until_end(struct sandbox *sandbox, const struct job *job, struct streams *streams);

/* Once the program is dead and its streams are drained: what the loop could not yet know. */
void watch_settle_ending(const struct job *job, const struct streams *streams);
