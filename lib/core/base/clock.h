/* Time: a steady clock for deadlines, and the calendar for documents. */
#pragma once

#include <time.h>

#include "core/base/macros.h"

/* Counts through a suspend, as a wall clock limit must. */
int64_t steady_ms(void);
int64_t steady_us(void);
int64_t unix_ms(void);
int64_t timespec_ms(struct timespec time);

/* A timeout for poll(2) that ends at `deadline_ms` on the steady clock. */
int poll_timeout_until(int64_t deadline_ms);

struct timestamp {
    char text[32]; /* RFC 3339, as 2026-01-31T12:00:00.000Z */
};

struct timestamp timestamp_format(int64_t unix_time_ms);
/* Takes the UTC form above, with or without the milliseconds. */
MUST_USE bool timestamp_parse(const char *text, int64_t *unix_time_ms);
/* Takes any zone and any fraction of a second. A year before 1970 counts as that. */
MUST_USE bool rfc3339_parse(const char *text, int64_t *unix_time_ms);
