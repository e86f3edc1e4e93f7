/* Private to this folder: the checker's side of lint/checker.h. */
#pragma once

#include "lint/checker.h"
#include "lint/lint.h"

struct checker {
    struct pool *pool;
    const struct lint_terms *terms;
    struct lint_report *report;
    struct imports *imports; /* NULL: what the file loads is of no interest */

    const char *path;
    bool can_block;
    bool holds_secret; /* then no message quotes the source, whose strings may be made from it */
};

extern const struct rules common_rules;

void checker_run(struct checker *checker, enum lint_language language, struct bytes source);
