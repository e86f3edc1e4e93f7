/* Private to this directory: the checker's side of contract/lint/checker.h. */
#pragma once

#include "contract/lint/checker.h"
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
    bool is_form_only;       /* of all findings, only how the file was saved counts */
    struct call_site stray_cr; /* where a shell misreads a carriage return; line 0: nowhere */
};

extern const struct rules common_rules;

const struct front_end *front_end_of(enum lint_language language);

/* form.c: how a file was saved or pasted, where its interpreter misreads that. */
/* Whether a shell script is worth reading for its form alone. */
bool form_is_suspect(const struct lint_file *file);
bool form_has_utf16_bom(struct bytes source);
/* What is wrong with the file's encoding, or NULL. */
const char *form_encoding_flaw(const struct lint_file *file);
/* The line on which a Markdown fence opens the file, or 0. */
uint32_t form_opening_fence(const struct lint_file *file);

/* Adds the findings of one file to the report. */
void checker_run(struct checker checker);
