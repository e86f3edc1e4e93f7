/* A job with access to the outside: its credentials and its proxy begin before its program does,
 * and end after it on every path. */
#pragma once

#include "run/credential/lease.h"
#include "run/job/job.h"

/* Refuses, before the contract is used up, what is already known not to work at that tier. */
MUST_USE bool access_check(const struct job *job, enum tier tier, struct error *err);

/* Adds to the job's resources. Whether it fails or not, access_close follows. */
MUST_USE bool access_open(struct job *job, enum tier tier, struct leases *leases,
                          struct error *err);
void access_close(const struct job *job, const struct leases *leases);
