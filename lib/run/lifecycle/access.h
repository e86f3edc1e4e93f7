/* A job with access to the outside: its credentials and its proxy begin before its sandbox does,
 * and end after it on every path. */
#pragma once

#include "run/lifecycle/supervise.h"

/* Refuses, before the contract is used up, what is already known not to work. */
MUST_USE bool access_check(const struct backend *backend, const struct job *job, struct error *err);

/* As supervise, but prepares the sandbox itself. If nothing starts, `streams` is left alone. */
void supervise_with_access(const struct backend *backend, struct job *job,
                           const struct relay *relay, struct streams *streams,
                           struct error *cleanup_err);
