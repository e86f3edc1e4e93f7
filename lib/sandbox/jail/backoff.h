/* Waiting for threads to stop, which the kernel does not announce in time. */
#pragma once

#include <sched.h>
#include <unistd.h>

#include "core/base/macros.h"

/* Before look number `tries` + 1. They mostly take microseconds, and need the CPU for that. */
static inline void back_off(unsigned tries)
{
    enum { YIELDS = 4, STEP_US = 25, LONGEST_US = 1000 };
    if (tries <= YIELDS)
        (void)sched_yield();
    else
        (void)usleep(MIN((tries - YIELDS) * STEP_US, LONGEST_US));
}
