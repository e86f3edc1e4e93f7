/* One analysis from start to end: the work that it may do, and the events that it reports.
 *
 * Every node is visited once, whatever it costs. All other work is counted, so that time and memory
 * stay linear in the size of the file. Code is not run in the order of its lines, and some of it
 * many times, so what is found waits until the end. */
#include <stdlib.h>
#include <string.h>

#include "contract/lint/python/models/api.h"

enum {
    BASE_BUDGET = 3000000, /* half a step for each node comes on top */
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

void py_emit(struct analysis *a, struct event event)
{
    bool is_sink = event.kind >= EVENT_WRITE && event.kind <= EVENT_CONNECT;
    a->sinks += is_sink;
    if (is_sink && (a->is_dry_run || !py_spend_on_text(a, event.target.start.len)))
        return;
    event.offset = a->offset;
    if (is_sink || event.kind == EVENT_BLOCK)
        event.warn_reason = py_excuse(a, &event, is_sink);
    a->sinks += event.warn_reason != NULL; /* so that a call without the mock is followed too */
    a->spent += a->repeats ? 4 : 0;
    STACK_PUSH(&a->events, event);
}

void py_escape(struct analysis *a, const struct value *value)
{
    for (size_t i = 0; i < option_count(value); i++) {
        const struct value *option = option_at(value, i);
        if (option->kind != VALUE_LIBRARY)
            continue;
        const struct api *api = option->library->api;
        const char *name = option->library->name->text;
        if (api && (api->traits & API_DANGEROUS))
            py_emit(a, (struct event){EVENT_BLOCK, api->rule, name});
        if (checker_forbids_calls(a->checker))
            py_emit(a, (struct event){EVENT_CALL, .what = name});
    }
}

static int compare_texts(const char *left, const char *right)
{
    return left == right ? 0 : strcmp(left ? left : "", right ? right : "");
}

static int compare_actions(const struct event *left, const struct event *right)
{
    const struct bytes *left_target = &left->target.start;
    const struct bytes *right_target = &right->target.start;
    const int64_t differences[] = {
        (int64_t)left->offset - right->offset,
        (int64_t)left->kind - right->kind,
        (int64_t)left->rule - right->rule,
        (int64_t)left_target->len - (int64_t)right_target->len,
        left->target.is_whole - right->target.is_whole,
        left->port - right->port,
    };
    for (size_t i = 0; i < LEN(differences); i++)
        if (differences[i] != 0)
            return differences[i] < 0 ? -1 : 1;
    int order = compare_texts(left->what, right->what);
    if (order == 0)
        order = compare_texts(left->method, right->method);
    if (order == 0 && left_target->len > 0)
        order = memcmp(left_target->data, right_target->data, left_target->len);
    return order;
}

/* What is done both with an warn_reason and without one is reported without. */
static int compare_events(const void *left_event, const void *right_event)
{
    const struct event *left = left_event;
    const struct event *right = right_event;
    const int order = compare_actions(left, right);
    return order ? order : compare_texts(left->warn_reason, right->warn_reason);
}

/* In the order of the source, each once. */
static void report_events(struct analysis *a)
{
    struct py_position position = FIRST_POSITION;
    if (a->events.count > 0)
        qsort(a->events.items, a->events.count, sizeof *a->events.items, compare_events);
    for (size_t i = 0; i < a->events.count; i++) {
        const struct event *event = &a->events.items[i];
        if (i > 0 && compare_actions(event - 1, event) == 0)
            continue;
        py_seek(&position, a->module->text.data, event->offset);
        struct call_site site = {&py_rules[event->rule], position.line, position.column,
                                 event->what, event->warn_reason};
        switch (event->kind) {
        case EVENT_BLOCK:
            checker_block(a->checker, site);
            break;
        case EVENT_WARN:
            checker_warn(a->checker, site);
            break;
        case EVENT_WRITE:
            checker_write(a->checker, site, event->target);
            break;
        case EVENT_REQUEST:
            checker_request(a->checker, site, event->target, event->method);
            break;
        case EVENT_HTTP_HOST:
            checker_http_host(a->checker, site, event->target, event->port);
            break;
        case EVENT_CONNECT:
            checker_connect(a->checker, site, event->target);
            break;
        case EVENT_CALL:
            checker_call(a->checker, site);
            break;
        case EVENT_MODULE:
            checker_module(a->checker, site);
            break;
        }
    }
}

void py_analyse(struct checker *checker, const char *path, struct py_module *module)
{
    struct analysis a = {checker, module, &module->arena, path, .frame = &a.globals};
    a.budget = BASE_BUDGET + module->node_count / 2;
    py_start_libraries(&a);
    a.cwd.value = py_literal(&a, JAIL_WORKSPACE);
    a.environment = py_container(&a, VALUE_DICT);
    py_put(&a, a.environment, py_literal(&a, "HOME"), py_literal(&a, JAIL_HOME));
    const struct mock *foreign = py_foreign_mocks(&a);
    py_execute(&a, module->body);
    py_run_uncalled(&a, foreign);
    report_events(&a);
    free(a.undo.items);
    free(a.outcomes.items);
    free(a.events.items);
}
