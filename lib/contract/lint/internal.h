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

enum { RULE_SECRET, RULE_FORBIDDEN_CALL, RULE_FORBIDDEN_MODULE, RULE_SAVING, RULE_FENCE };
enum { QUOTE_MAX = 120 };

extern const struct rule common_rules[];
extern const struct front_end common_front_end;

/* Adds a finding of this severity, whatever the policy says of its class. */
void checker_add(struct checker *checker, struct call_site site, enum severity severity);

/* Adds the findings of one file to the report. */
void checker_run(struct checker checker);
/* Whether a shell script has a carriage return, or an encoding that a shell misreads. */
bool file_may_be_misread(const struct lint_file *file);
