/* What lint found. Nothing here needs a front end, so a runner can read a report without them. */
#pragma once

#include "doc/node.h"
#include "lint/rule.h"

struct finding {
    const struct rule *rule;
    enum severity severity;
    const char *path;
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
        struct finding *items;
        size_t count;
    } findings;
    size_t counts[CLASS_COUNT][SEVERITY_END];
};

/* Whether report_add would have no use for such a finding. */
bool report_is_full(const struct lint_report *report, enum lint_class class,
                    enum severity severity);
/* Copies the message. Drops a duplicate, and what is past the bound. */
void report_add(struct pool *pool, struct lint_report *report, struct finding finding);
/* By path, line and column. */
void report_sort(struct lint_report *report);

/* The first finding that blocks and whose class is not among `waived`, or NULL. */
const struct finding *report_obstacle(const struct lint_report *report,
                                      const struct strings *waived);

/* Sets `verdict`, `findings` and `truncated`. */
void report_put(json_t *object, const struct lint_report *report);
/* Fails unless `node` is a report in which all that blocks is `waived`. */
MUST_USE bool report_check_waived(const struct node *node, const struct strings *waived,
                                  struct error *err);
