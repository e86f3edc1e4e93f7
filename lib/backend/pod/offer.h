/* From a job to the program that its agent is offered: files, arguments, environment and limits. */
#pragma once

#include "run/lifecycle/backend.h"

/* All that is written to the pod's disk before the program starts, but for the inputs. */
const struct files *offer_files(const struct job *job);
