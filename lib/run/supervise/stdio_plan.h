/* What kind of descriptors a program's standard streams are. */
#pragma once

#include "run/supervise/streams.h"

/* Adds to the job's resources, before it is prepared. Where the relay's input is a file, this
 * reads it. */
MUST_USE bool stdio_plan(struct job *job, const struct relay *relay, struct error *err);
