/* --raw: one contract, whose program stands in for the runner. */
#pragma once

#include "run/lifecycle/lifecycle.h"

enum { RAW_EXIT_LIMIT = 124, RAW_EXIT_SBX = 125, RAW_EXIT_SIGNAL = 128 };

/* Each returns the exit code. `result_fd` may be -1. The second takes over the item's document, and
 * leaves it to the caller to set the relay's input, and to release `*result`. */
int raw_answer_one(struct lifecycle lifecycle, struct source *source, int result_fd);
int raw_answer(struct lifecycle lifecycle, const struct source_item *item, int result_fd,
               json_t **result);
