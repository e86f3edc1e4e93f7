/* The log's totals, in Prometheus's text format. Memory and the number of series are bounded. */
#pragma once

#include "core/json/tape.h"
#include "state/run_record.h"

struct metrics;

/* Starts from the totals of `checkpoint`, a record that may be NULL. */
struct metrics *metrics_new(struct pool *pool, const json_t *checkpoint);
void metrics_count(struct metrics *metrics, const struct tape_value *record);
/* The `totals` of a checkpoint. The caller owns them. */
json_t *metrics_save(const struct metrics *metrics);

/* The gauges of this moment. With NULL `runs`, those of runs are left out. */
void metrics_set_gauges(struct metrics *metrics, const struct run_entries *runs,
                        int64_t damaged_lines);
/* Appends the metric at `index`, and returns false past the last. Its heading is apart, since it
 * must come only once before the series of all state directories. */
bool metrics_add(const struct metrics *metrics, size_t index, const char *state_dir,
                 struct buf *heading, struct buf *series);
