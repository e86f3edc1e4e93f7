/* Naming the limits that a program ran into. */
#pragma once

#include "run/job/job.h"

void denial_add(const struct job *job, enum limit limit);
/* Once the ending is known. `denials` has the bits of enum monitor_denial. */
void denials_add_monitored(const struct job *job, unsigned denials);

/* For a program that failed and whose `output` has the error that a limit gives, though the kernel
 * showed no sign of it. A program can print anything, so this is a warning and no denial. */
void ending_add_hints(const struct job *job, struct bytes output);
