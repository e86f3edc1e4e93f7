/* --raw: one contract, whose program stands in for the runner. */
#pragma once

#include "run/lifecycle/lifecycle.h"

enum { RAW_EXIT_LIMIT = 124, RAW_EXIT_SBX = 125, RAW_EXIT_SIGNAL = 128 };

/* Returns the exit code. `result_fd` may be -1. */
int raw_answer_one(struct lifecycle lifecycle, struct source *source, int result_fd);
