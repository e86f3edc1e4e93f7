/* A job's sbx-egress, from the runner's side. All of these do nothing for a job that has none. */
#pragma once

#include "run/credential/lease.h"
#include "run/job/job.h"

/* Starts it if the job has an HTTP capability, and provides what clients need to use it. Whether it
 * fails or not, proxy_finish follows. */
MUST_USE bool proxy_provide(struct job *job, const struct leases *leases, bool is_local,
                            struct error *err);

/* For a back end: the socket that the program connects to, or one connection to it. The proxy gets
 * a copy. A failure shows in proxy_observe. */
void proxy_give_listener(const struct job *job, int fd);
void proxy_give_connection(const struct job *job, int fd);

/* Readable when proxy_observe has news; or -1. */
int proxy_events(const struct job *job);
/* Takes its events into the result and the audit log. Sets the ending if the run cannot go on. */
void proxy_observe(const struct job *job);
/* Takes its last events, and returns once it is gone. May be called twice. */
void proxy_finish(const struct job *job);
