/* Data-loss checks on a stream: what the table finds is reported, masked or stopped. */
#pragma once

#include "core/secret/table.h"

enum data_loss_action {
    DATA_LOSS_IGNORE,
    DATA_LOSS_REPORT, /* nothing is changed or delayed */
    DATA_LOSS_REDACT,
    DATA_LOSS_BLOCK, /* the stream ends where the first find starts */
    DATA_LOSS_ACTION_COUNT,
};

extern const char *const data_loss_action_names[DATA_LOSS_ACTION_COUNT];

/* Set `table` and `action`, and leave the rest zero. Text is judged a line at a time, so to redact
 * or block, an unfinished line waits, up to 64Ki of it. A private key waits for its last line. */
struct secret_filter {
    const struct secret_table *table;
    enum data_loss_action action;
    const char *first_kind; /* NULL until something is found */
    int64_t count;
    struct buf held;
    size_t judged; /* how much of `held` is only there as context */
};

void secret_filter_free(struct secret_filter *filter);
#define AUTO_SECRET_FILTER CLEANUP(secret_filter_free)

/* Both append to `out`, and return false once the stream is blocked. After the end, the filter can
 * take another stream, and goes on counting. */
bool secret_filter_feed(struct secret_filter *filter, struct bytes data, struct buf *out);
bool secret_filter_end(struct secret_filter *filter, struct buf *out);
