#include "lint/report.h"

#include <stdlib.h>
#include <string.h>

enum verdict { VERDICT_PASS, VERDICT_BLOCK, VERDICT_SKIPPED };
static const char *const verdict_names[] = {"pass", "block", "skipped"};

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int compare_findings(const void *first, const void *second)
{
    const struct lint_finding *a = first;
    const struct lint_finding *b = second;
    int order = a->file.path == b->file.path ? 0 : strcmp(a->file.path, b->file.path);
    order = order ? order : compare_numbers(a->line, b->line);
    order = order ? order : compare_numbers(a->column, b->column);
    order = order ? order : compare_numbers(b->severity, a->severity);
    order = order ? order : strcmp(a->rule->id, b->rule->id);
    return order ? order : strcmp(a->message, b->message);
}

bool report_is_full(const struct lint_report *report, enum lint_class class, enum severity severity)
{
    return report->is_truncated && report->counts[class][severity] == FINDINGS_OF_A_KIND_MAX;
}

void report_add(struct pool *pool, struct lint_report *report, struct lint_finding finding)
{
    for (size_t i = report->findings.count; i-- > 0;)
        if (compare_findings(&report->findings.items[i], &finding) == 0)
            return;
    size_t *count = &report->counts[finding.rule->class][finding.severity];
    if (*count == FINDINGS_OF_A_KIND_MAX) {
        report->is_truncated = true;
        return;
    }
    ++*count;
    finding.message = pool_strdup(pool, finding.message);
    POOL_PUSH(pool, &report->findings, finding);
}

void report_sort(struct lint_report *report)
{
    if (report->findings.count > 1)
        qsort(report->findings.items, report->findings.count, sizeof *report->findings.items,
              compare_findings);
}

bool finding_blocks(const struct lint_finding *finding, const struct strings *waived)
{
    return finding->severity == SEVERITY_BLOCK &&
           !strings_have(waived, class_names[finding->rule->class]);
}

const struct lint_finding *report_obstacle(const struct lint_report *report,
                                           const struct strings *waived)
{
    for (size_t i = 0; i < report->findings.count; i++)
        if (finding_blocks(&report->findings.items[i], waived))
            return &report->findings.items[i];
    return NULL;
}

void report_put(json_t *object, const struct lint_report *report)
{
    enum verdict verdict = report->is_skipped ? VERDICT_SKIPPED : VERDICT_PASS;
    if (report_obstacle(report, &(struct strings){0}))
        verdict = VERDICT_BLOCK;
    put_text(object, "verdict", verdict_names[verdict]);
    json_t *findings = put_array(object, "findings");
    for (size_t i = 0; i < report->findings.count; i++) {
        const struct lint_finding *finding = &report->findings.items[i];
        json_t *entry = append_object(findings);
        put_text(entry, "class", class_names[finding->rule->class]);
        put_text(entry, "rule", finding->rule->id);
        put_text(entry, "severity", severity_names[finding->severity]);
        put_text(entry, "path", finding->file.path);
        put_integer(entry, "line", finding->line);
        put_integer(entry, "column", finding->column);
        put_text(entry, "message", finding->message);
    }
    if (report->is_truncated)
        put(object, "truncated", json_true());
}

static bool read_one_of(const struct node *node, struct names choices, unsigned *out,
                        struct error *err)
{
    return read_required(node, err) && read_choice(node, choices, out, err);
}

bool report_check_waived(const struct node *node, const struct strings *waived, struct error *err)
{
    const struct node findings = node_get(node, "findings");
    enum verdict verdict = VERDICT_BLOCK;
    if (!read_required(node, err) || !read_map(node, SIZE_MAX, err) ||
        !read_one_of(FIELD(node, "verdict"), NAMES(verdict_names), &verdict, err) ||
        !read_array(&findings, SIZE_MAX, err))
        return false;

    bool is_explained = verdict != VERDICT_BLOCK;
    for (size_t i = 0; i < json_array_size(findings.value); i++) {
        const struct node finding = node_at(&findings, i);
        enum lint_class class = CLASS_SYNTAX;
        enum severity severity = SEVERITY_BLOCK;
        if (!read_one_of(FIELD(&finding, "class"), NAMES(class_names), &class, err) ||
            !read_one_of(FIELD(&finding, "severity"), NAMES(severity_names), &severity, err))
            return false;
        if (severity != SEVERITY_BLOCK)
            continue;
        if (!strings_have(waived, class_names[class]))
            return fail_at(node, err, REASON_LINT,
                           "a finding of class %s blocks, and the contract does not waive it",
                           class_names[class]);
        is_explained = true;
    }
    return is_explained || fail_at(node, err, REASON_LINT,
                                   "the verdict is block, and no waived finding accounts for it");
}
