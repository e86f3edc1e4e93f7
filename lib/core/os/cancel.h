/* Cancellation: one flag for the whole process and a mark for each run. Every wait polls both. */
#pragma once

#include <poll.h>

#include "core/base/error.h"

enum { CANCEL_OUTPUT_CLOSED = -1, CANCEL_MARKED = -2 };

/* From here on SIGINT, SIGTERM and SIGHUP cancel, and so does the reader of `output_fd` leaving. */
MUST_USE bool cancel_install(int output_fd, struct error *err);

/* The last of those alone, for a tool that has nothing to clean up. */
void cancel_watch_output(int output_fd);

/* `cause` is a signal or CANCEL_OUTPUT_CLOSED. The first one stays. Safe in a signal handler. */
void cancel_raise(int cause);

/* Another process cancels one run by marking a file of that run. The mark is the sticky bit: it
 * costs the run no set-up, takes no room on a full disk, and waits for a runner that is stopped. */
MUST_USE bool cancel_mark(int fd);
bool cancel_is_marked(int fd);
/* From here on, a mark on `fd` cancels the calling thread alone. -1 ends that. */
void cancel_heed_mark(int fd);

/* 0 until something cancels. */
int cancel_cause(void);

enum { CANCEL_POLL_MAX = 8 };

/* poll(2) on up to CANCEL_POLL_MAX descriptors that also wakes on cancellation, and from then on
 * never sleeps. Returns whether any of `fds` is ready. */
bool cancel_poll(struct pollfd *fds, size_t count, int timeout_ms);
