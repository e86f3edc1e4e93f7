/* A thread that runs until its `stop_fd` becomes readable. */
#pragma once

#include <pthread.h>

#include "core/base/error.h"

struct stoppable_thread {
    pthread_t id;
    bool is_running;
    int stop_fd;
};

MUST_USE bool stoppable_thread_start(struct stoppable_thread *thread, void *(*run)(void *argument),
                                     void *argument, struct error *err);
/* Waits for its end. Also for one that is all zeros. */
void stoppable_thread_stop(struct stoppable_thread *thread);
