/* Room that the agent fills, to keep it from the program. */
#pragma once

#include "sandbox/wire/frames.h"

/* Memory, until the descriptor is closed. -1 with errno. */
int padding_hold(int64_t bytes);
/* For good, what a warm pod has beyond its contract's limits. Fails with errno. */
MUST_USE bool padding_load(int disk_fd, const struct wire_padding *padding);
