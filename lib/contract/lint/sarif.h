/* Private to this directory: one SARIF 2.1.0 log, written in pieces. Commas go between results. */
#pragma once

#include "contract/lint/report.h"

void sarif_begin(struct buf *out);
void sarif_add_result(struct buf *out, const struct lint_finding *finding, bool is_waived);
void sarif_end(struct buf *out, bool is_complete);
