/* What ends a wait inside the client, and the threads that wait on a caller's behalf. */
#pragma once

#include <poll.h>
#include <pthread.h>

#include "backend/kube/client.h"

struct patience {
    struct kube_wait wait;
    int stop_fd; /* readable once the owner of this thread wants it to end; or -1 */
};

struct patience patience_of(struct kube_wait wait);

/* Fails if the wait is over. */
MUST_USE bool patience_lasts(const struct patience *patience, struct error *err);
/* How long to sleep, at most until `until_ms`, before asking that again. */
int patience_timeout(const struct patience *patience, int64_t until_ms);
/* Sleeps until one of at most two descriptors is ready, or for the time-out above. */
void patience_poll(const struct patience *patience, struct pollfd *fds, size_t count,
                   int64_t until_ms);
MUST_USE bool patience_pause(const struct patience *patience, int64_t pause_ms, struct error *err);

/* The pause before another try: it grows, and differs among callers that failed together. */
int64_t backoff_ms(unsigned tries);

struct helper {
    pthread_t thread;
    bool is_running;
    int stop_fd;
};

/* The thread takes no signal. */
MUST_USE bool helper_start(struct helper *helper, void *(*run)(void *argument), void *argument,
                           struct error *err);
/* A wait of that thread, which lasts until helper_stop. */
struct patience helper_patience(const struct helper *helper);
void helper_stop(struct helper *helper);
