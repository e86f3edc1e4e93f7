/* What lint found. Nothing here needs a front end, so a runner can read a report without them. */
#pragma once

#include "doc/node.h"
#include "lint/rule.h"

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
};

/* The bound is for each class and severity, so that no flood of one kind can hide another. */
enum { FINDINGS_OF_A_KIND_MAX = 100 };

struct lint_report {
    bool is_skipped;
    bool is_truncated;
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

/* Whether its severity is block, and its class not among `waived`. */
bool finding_blocks(const struct lint_finding *finding, const struct strings *waived);
/* The first finding that blocks, or NULL. */
const struct lint_finding *report_obstacle(const struct lint_report *report,
                                           const struct strings *waived);

/* Sets `verdict`, `findings` and `truncated`. */
void report_put(json_t *object, const struct lint_report *report);
/* Fails unless `node` is a report in which all that blocks is `waived`. */
MUST_USE bool report_check_waived(const struct node *node, const struct strings *waived,
                                  struct error *err);
