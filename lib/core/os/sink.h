/* Writing to a descriptor that is shared with others, and so cannot be made non-blocking. */
#pragma once

#include <sys/types.h>

#include "core/base/buf.h"

/* Writes what the reader has room for now. Returns the count, or -1 with errno set. */
MUST_USE ssize_t sink_write_some(int fd, struct bytes data);

/* Waits for a slow reader, but after a cancellation only while it keeps reading. */
MUST_USE bool sink_write_all(int fd, struct bytes data);
