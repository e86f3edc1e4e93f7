/* What ends a wait inside the client, and the threads that wait on a caller's behalf. */
#pragma once

#include <poll.h>
#include <pthread.h>

#include "backend/kube/client.h"

struct wait_limit {
    struct kube_wait wait;
    int stop_fd; /* readable once the owner of this thread wants it to end; or -1 */
};

struct wait_limit wait_limit_of(struct kube_wait wait);

/* Fails if the wait is over. */
MUST_USE bool wait_may_continue(const struct wait_limit *wait, struct error *err);
/* How long to sleep, at most until `until_ms`, before asking that again. */
int wait_timeout(const struct wait_limit *wait, int64_t until_ms);
/* Sleeps until one of at most two descriptors is ready, or for the timeout above. */
void wait_poll(const struct wait_limit *wait, struct pollfd *fds, size_t count, int64_t until_ms);
MUST_USE bool wait_pause(const struct wait_limit *wait, int64_t pause_ms, struct error *err);

/* The pause before another try: it grows, and differs among callers that failed together. */
int64_t backoff_ms(unsigned tries);

struct kube_thread {
    pthread_t thread;
    bool is_running;
    int stop_fd;
};

/* The thread takes no signal. */
MUST_USE bool kube_thread_start(struct kube_thread *thread, void *(*run)(void *argument),
                                void *argument, struct error *err);
/* A wait of that thread, which lasts until helper_stop. */
struct wait_limit helper_wait_limit(const struct kube_thread *thread);
void kube_thread_stop(struct kube_thread *thread);
