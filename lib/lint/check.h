/* Private to this folder: the checker's side of lint/checker.h. */
#pragma once

#include "lint/checker.h"
#include "lint/lint.h"

struct checker {
    struct pool *pool;
    const struct lint_terms *terms;
    struct lint_report *report;
    struct lint_file file;
    bool can_block;
    struct imports *imports; /* NULL: what the file loads is of no interest */
    bool holds_secret;       /* then no message quotes a target, which may have been made from it */
};

extern const struct rules common_rules;

const struct front_end *front_end_of(enum lint_language language);

/* Adds the findings of one file to the report. */
void checker_run(struct checker checker);
