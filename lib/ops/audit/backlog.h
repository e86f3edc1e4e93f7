/* The clean-ups that the log has left pending so far. */
#pragma once

#include "core/json/json.h"

enum { BACKLOG_MAX = 2048 };

/* A JSON object, with the record that first said "pending" under each contract's digest. */
struct backlog {
    json_t *records;
};

struct backlog backlog_new(struct pool *pool);

enum backlog_news { BACKLOG_NO_NEWS, BACKLOG_FULL, BACKLOG_COMPLETE };

/* With BACKLOG_COMPLETE, `waited_ms` is for how long the clean-up had been pending. */
enum backlog_news backlog_follow(struct backlog *backlog, json_t *record, int64_t *waited_ms);
