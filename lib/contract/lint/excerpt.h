/* Private to this directory: the source line of a finding, safe to show. */
#pragma once

#include "contract/lint/cursor.h"
#include "contract/lint/report.h"

struct excerpts {
    struct buf masked; /* the source, with a star for each byte of a secret */
    bool is_withheld;
    struct cursor cursor;
};

void excerpts_open(struct excerpts *excerpts, const struct lint_file *file);
void excerpts_free(struct excerpts *excerpts);

/* Appends the line, and a caret under the column. Places must come in order. */
void excerpts_add(struct excerpts *excerpts, struct buf *out, uint32_t line, uint32_t column);
