/* Every node is visited once, whatever it costs. All other work is counted, so that time and memory
 * stay linear in the size of the file. */
#include "contract/lint/python/analysis/analysis.h"

enum {
    SPARE_BUDGET = 10000,
    FREE_BYTES = 100,
    BYTES_PER_STEP = 16,
    MAX_DEPTH = 600, /* of nodes and calls being run; one function's own nesting comes on top */
};

static bool report_limit(struct analysis *a)
{
    if (!a->has_hit_limit)
        py_emit(a, (struct event){EVENT_WARN, RULE_ANALYSIS_LIMIT, "this code"});
    a->has_hit_limit = true;
    return false;
}

bool py_spend(struct analysis *a, size_t work)
{
    a->spent += work;
    return a->spent <= a->budget || report_limit(a);
}

bool py_spend_on_text(struct analysis *a, size_t len)
{
    return len <= FREE_BYTES || py_spend(a, len / BYTES_PER_STEP);
}

bool py_has_spare_budget(const struct analysis *a)
{
    return a->spent < SPARE_BUDGET;
}

bool py_check_depth(struct analysis *a)
{
    return a->depth < MAX_DEPTH || report_limit(a);
}
