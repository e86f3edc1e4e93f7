/* The log's totals, in Prometheus's text format. Memory and the number of series are bounded. */
#pragma once

#include "core/json/json.h"
#include "state/run_list.h"

struct metrics;

struct metrics *metrics_new(struct pool *pool);
/* NULL stands for a damaged line. */
void metrics_count(struct metrics *metrics, json_t *record);
void metrics_count_run(struct metrics *metrics, const struct run_entry *run);
void metrics_add(struct buf *out, struct metrics *metrics);
