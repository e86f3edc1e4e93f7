/* What lint found. Nothing here needs a front end, so a runner can read a report without them. */
#pragma once

#include "contract/lint/rule.h"
#include "core/json/node.h"

struct lint_file {
    const char *path;
    struct bytes source;
    enum lint_language language;
    const struct secret_table *secrets; /* what is masked where the source is shown */
};

struct lint_finding {
    const struct rule *rule;
    enum severity severity;
    struct lint_file file;
    uint32_t line;
    uint32_t column;
    const char *message;
    bool is_unwaivable;
};

/* The bound is for each class and severity, so that no flood of one kind can hide another. */
enum { FINDINGS_OF_A_KIND_MAX = 100 };

struct lint_report {
    bool is_skipped;
    bool is_truncated;
    bool has_unwaivable;
    struct {
        struct lint_finding *items;
        size_t count;
    } findings;
    size_t counts[CLASS_COUNT][SEVERITY_END];
};

/* Whether report_add would have no use for such a finding. */
bool report_is_full(const struct lint_report *report, enum lint_class class,
                    enum severity severity);
/* Copies the message. Drops a duplicate, and what is past the bound. */
void report_add(struct pool *pool, struct lint_report *report, struct lint_finding finding);
/* By path, line and column. */
void report_sort(struct lint_report *report);

/* Whether its severity is block, and `waived` does not lift it. */
bool finding_blocks(const struct lint_finding *finding, const struct strings *waived);
/* The first finding that blocks, or NULL. One that cannot be waived goes before the others. */
const struct lint_finding *report_first_blocking(const struct lint_report *report,
                                                 const struct strings *waived);

/* Sets `verdict`, `findings` and `truncated`. */
void report_put(json_t *object, const struct lint_report *report);
/* Sets a result's `lint` to the warnings in its contract's `report`, if there are any: a few of
 * each class, and those of the entrypoint first. Either may be NULL. */
void report_put_warnings(json_t *doc, const json_t *report, const char *entrypoint);
/* Whether such a warning is worth a line beside a program's own output: it tells of a leak or of a
 * wrong result, which the sandbox does not report. */
bool warning_is_urgent(const json_t *finding);
/* Fails unless `node` is a report in which all that blocks is `waived`. */
MUST_USE bool report_check_waived(const struct node *node, const struct strings *waived,
                                  struct error *err);
