/* What Python and Node load as they start, so that they count the run's CPUs, their output is fast
 * and whole, and a figure that is shown becomes a file. Any command may start one, so every run has
 * these. */
#pragma once

#include "run/job/job.h"

void runtime_hooks_provide(struct job *job, enum arch arch);
