/* One terminal record for each run, whoever is killed and when. Under the log's lock, the writer
 * first saves that record and its offset in the run's record, as a write-ahead entry. So one read
 * at that offset tells whether it reached the log. */
#pragma once

#include "state/audit.h"
#include "state/run_record.h"

/* audit_append, for records of which the first is the run's terminal one. */
MUST_USE bool run_end_log(const struct run_record *record, json_t *const records[], size_t count,
                          enum durability durability, struct error *err);

MUST_USE bool run_end_is_logged(const struct run_entry *run, bool *is_logged, struct error *err);
