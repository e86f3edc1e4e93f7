/* Private to this directory: the checker's side of contract/lint/checker.h. */
#pragma once

#include "contract/lint/lint.h"

struct checker {
    struct pool *pool;
    const struct lint_terms *terms;
    struct lint_report *report;
    struct lint_file file;
    bool can_block;
    struct imports *imports; /* NULL: what the file loads is of no interest */
    bool holds_secret;       /* then no message quotes a target, which may have been made from it */
    bool is_run_as_saved;    /* the program names this file, and does not rewrite it first */
    bool is_saved_as_only;   /* of all findings, only how the file was saved counts */
    struct call_site stray_cr; /* where a shell misreads a carriage return; line 0: nowhere */
};

extern const struct front_end common_front_end;

/* Adds the findings of one file to the report. */
void checker_run(struct checker checker);
/* Whether a shell script has a carriage return, or an encoding that a shell misreads. */
bool file_may_be_misread(const struct lint_file *file);
