/* A job's sbx-egress, from the runner's side. All of these do nothing for a job that has none. */
#pragma once

#include "run/credential/lease.h"
#include "run/job/job.h"

/* Starts it if the job has an HTTP capability, and provides what clients need to use it. Whether it
 * fails or not, proxy_finish follows. */
MUST_USE bool proxy_provide(struct job *job, const struct leases *leases, bool is_local,
                            struct error *err);

/* A new CA for `resources.proxy_authority`, valid for 90 days. The text holds its key, so it must
 * never reach a sandbox, a file, an argument or a variable. The pool wipes it. NULL on failure. */
char *proxy_make_authority(struct pool *pool, struct error *err);
/* The public part of that, as PEM. NULL if the text is no authority. */
const char *proxy_authority_certificate(struct pool *pool, const char *authority);

/* Another process's proxy, by a copy of the descriptor that proxy_events gives there. It serves
 * only the next two calls, and the caller closes `channel`. */
struct proxy *proxy_borrow(struct pool *pool, int channel);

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
