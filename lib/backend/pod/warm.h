/* sbx-pod --warm: a fixed number of berths, each with a thread that keeps one spare pod in it.
 * Which pods they hold follows the contracts that come. */
#pragma once

#include "backend/pod/pod.h"

/* The back end's `begin`, for a site with a `warm_count`. */
void warm_begin(struct site *site, const struct state *state);
/* Once no run is left. Returns when every spare is removed, or left to sbx-reap. */
void warm_end(struct site *site);

/* Gives `sandbox` an idle pod, if there is one that serves it and is well. */
bool warm_claim(struct sandbox *sandbox);
/* For as long as `sandbox` waits for room: spares give theirs up. True while one has yet to. */
bool warm_give_way(const struct sandbox *sandbox);
