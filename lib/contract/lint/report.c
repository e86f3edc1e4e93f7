#include "contract/lint/report.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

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
    return report->is_truncated && report->counts[class][severity] >= FINDINGS_OF_A_KIND_MAX;
}

void report_add(struct pool *pool, struct lint_report *report, struct lint_finding finding)
{
    for (size_t i = report->findings.count; i-- > 0;)
        if (compare_findings(&report->findings.items[i], &finding) == 0)
            return;
    size_t *count = &report->counts[finding.rule->class][finding.severity];
    /* No flood of findings that are waived may hide one that cannot be. */
    const bool is_needed = finding.is_unwaivable && !report->has_unwaivable;
    report->has_unwaivable |= finding.is_unwaivable;
    if (*count >= FINDINGS_OF_A_KIND_MAX && !is_needed) {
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
           (finding->is_unwaivable || !strings_have(waived, class_names[finding->rule->class]));
}

const struct lint_finding *report_first_blocking(const struct lint_report *report,
                                                 const struct strings *waived)
{
    const struct lint_finding *first = NULL;
    for (size_t i = 0; i < report->findings.count; i++) {
        const struct lint_finding *finding = &report->findings.items[i];
        if (finding->is_unwaivable)
            return finding;
        if (!first && finding_blocks(finding, waived))
            first = finding;
    }
    return first;
}

void report_put(json_t *object, const struct lint_report *report)
{
    enum verdict verdict = report->is_skipped ? VERDICT_SKIPPED : VERDICT_PASS;
    if (report_first_blocking(report, &(struct strings){0}))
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

/* Takes those of the entrypoint, or those of the other files. False if some were left out. */
static bool add_warnings(json_t *warnings, size_t counts[CLASS_COUNT], const json_t *report,
                         const char *entrypoint, bool of_entrypoint)
{
    enum { WARNINGS_OF_A_CLASS_MAX = 5 }; /* a model reads the result, and the contract has all */
    bool is_whole = true;
    size_t i;
    json_t *finding;
    json_array_foreach (json_object_get(report, "findings"), i, finding) {
        const char *name = doc_text(finding, "class");
        const int class = name ? name_index(class_names, CLASS_COUNT, name) : -1;
        if (class < 0 ||
            !is_same_text(doc_text(finding, "severity"), severity_names[SEVERITY_WARN]) ||
            is_same_text(doc_text(finding, "path"), entrypoint) != of_entrypoint)
            continue;
        if (counts[class]++ < WARNINGS_OF_A_CLASS_MAX)
            json_array_append_new(warnings, json_deep_copy(finding));
        else
            is_whole = false;
    }
    return is_whole;
}

void report_put_warnings(json_t *doc, const json_t *report, const char *entrypoint)
{
    json_auto_t *warnings = json_array();
    size_t counts[CLASS_COUNT] = {0};
    bool is_whole = !json_is_true(json_object_get(report, "truncated"));
    is_whole &= add_warnings(warnings, counts, report, entrypoint, true);
    is_whole &= add_warnings(warnings, counts, report, entrypoint, false);
    if (json_array_size(warnings) == 0)
        return;
    json_t *object = put_object(doc, "lint");
    put_text(object, "verdict", verdict_names[VERDICT_PASS]);
    put(object, "findings", json_incref(warnings));
    if (!is_whole)
        put(object, "truncated", json_true());
}

bool warning_is_urgent(const json_t *finding)
{
    return is_same_text(doc_text(finding, "class"), class_names[CLASS_SECRET]) ||
           is_same_text(doc_text(finding, "rule"), "file.saved-as");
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
