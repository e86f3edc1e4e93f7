/* Cancellation: one flag for the whole process, which every wait also polls. */
#pragma once

#include <poll.h>

#include "base/error.h"

enum { CANCEL_OUTPUT_CLOSED = -1 };

/* From here on SIGINT, SIGTERM and SIGHUP cancel, and so does the reader of `output_fd` leaving. */
MUST_USE bool cancel_install(int output_fd, struct error *err);

/* `cause` is a signal or CANCEL_OUTPUT_CLOSED. The first one stays. Safe in a signal handler. */
void cancel_raise(int cause);

/* 0 until something cancels. */
int cancel_cause(void);

enum { CANCEL_POLL_MAX = 8 };

/* poll(2) on up to CANCEL_POLL_MAX descriptors that also wakes on cancellation, and from then on
 * never sleeps. Returns whether any of `fds` is ready. */
bool cancel_poll(struct pollfd *fds, size_t count, int timeout_ms);
