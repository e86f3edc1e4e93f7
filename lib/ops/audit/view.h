/* sbx-audit's documents for a person. Their text came from requests, so all of it is escaped. */
#pragma once

#include "core/json/json.h"

/* A record, alert, active run or session, as a row of a table, and that table's heading. */
void view_add_row(struct buf *out, const json_t *doc);
void view_add_heading(struct buf *out, const json_t *doc);
/* A record as one step in an execution's history, with all that it says. */
void view_add_step(struct buf *out, json_t *record);
void view_add_verification(struct buf *out, const json_t *verification);
void view_add_pruned(struct buf *out, const json_t *pruned);
void view_add_output(struct buf *out, const json_t *output);
