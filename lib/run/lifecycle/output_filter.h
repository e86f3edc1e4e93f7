/* What one of a program's outputs passes through: first the run's own credentials are masked, and
 * then the policy's data-loss check is applied. */
#pragma once

#include "core/secret/filter.h"
#include "core/secret/redact.h"
#include "run/lifecycle/backend.h"

struct screen {
    bool is_needed; /* if not, nothing else here may be called but screen_close */
    const struct strings *delivered;
    struct redactor redactor;
    struct secret_filter filter;
    size_t shown; /* how much of what those two hold back was passed on early */
};

struct screen screen_open(const struct job *job);

/* Each appends to `out`. */
void screen_feed(struct screen *screen, struct bytes data, struct buf *out);
/* For a program that has fallen silent, perhaps at a prompt: passes on what waits, as it would be
 * judged now. If more follows, it is still judged together with this. */
void screen_hurry(struct screen *screen, struct buf *out);
void screen_end(struct screen *screen, struct buf *out);

bool screen_has_blocked(const struct screen *screen);
/* Tells the result what was found in `stream`. */
void screen_close(struct screen *screen, const struct job *job, const char *stream);
