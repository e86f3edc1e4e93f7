/* What one of a program's outputs passes through: first the run's own credentials are masked, and
 * then the policy's data-loss check is applied. */
#pragma once

#include "core/secret/filter.h"
#include "core/secret/redact.h"
#include "run/job/job.h"

struct output_filter {
    bool is_needed; /* if not, nothing else here may be called but output_filter_close */
    const struct strings *delivered;
    struct redactor redactor;
    struct secret_filter filter;
    size_t shown; /* how much of what those two hold back was passed on early */
};

struct output_filter output_filter_open(const struct job *job);

/* Each appends to `out`. */
void output_filter_feed(struct output_filter *filter, struct bytes data, struct buf *out);
/* For a program that has fallen silent, perhaps at a prompt: passes on what waits, as it would be
 * judged now. If more follows, it is still judged together with this. */
void output_filter_hurry(struct output_filter *filter, struct buf *out);
void output_filter_end(struct output_filter *filter, struct buf *out);

bool output_filter_has_blocked(const struct output_filter *filter);
/* Tells the result what was found in `stream`. */
void output_filter_close(struct output_filter *filter, const struct job *job, const char *stream);
