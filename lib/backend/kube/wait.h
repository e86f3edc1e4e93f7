/* What ends a wait inside the client, and the threads that wait on a caller's behalf. */
#pragma once

#include <poll.h>

#include "backend/kube/client.h"
#include "core/os/thread.h"

/* Fails if the wait is over. */
MUST_USE bool wait_may_continue(const struct kube_wait *wait, struct error *err);
/* How long to sleep, at most until `until_ms`, before asking that again. */
int wait_timeout(const struct kube_wait *wait, int64_t until_ms);
/* Sleeps until one of at most two descriptors is ready, or for the timeout above. */
void wait_poll(const struct kube_wait *wait, const struct pollfd *fds, size_t count,
               int64_t until_ms);
MUST_USE bool wait_pause(const struct kube_wait *wait, int64_t pause_ms, struct error *err);

/* The pause before another try: it grows, and differs among callers that failed together. */
int64_t backoff_ms(unsigned tries);

struct kube_thread {
    struct stoppable_thread base;
    struct kube_wait until_stopped; /* for the thread's own calls */
};

/* The thread takes no signal. */
MUST_USE bool kube_thread_start(struct kube_thread *thread, void *(*run)(void *argument),
                                void *argument, struct error *err);
