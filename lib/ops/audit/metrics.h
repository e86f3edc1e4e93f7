/* The log's totals, in Prometheus's text format. Memory and the number of series are bounded. */
#pragma once

#include "core/json/json.h"
#include "state/run_record.h"

struct metrics;

struct metrics *metrics_new(struct pool *pool);
void metrics_count(struct metrics *metrics, json_t *record);
/* Appends the totals, with the gauges of this moment. */
void metrics_add(struct buf *out, struct metrics *metrics, const struct run_entries *runs,
                 int64_t damaged_lines);
