/* Loops and comprehensions. One over a short list of known values is run for each of them; any
 * other is run once, for whatever its variables may hold. */
#include "contract/lint/python/models/api.h"

enum { MAX_UNROLLED = 64 };

static bool is_worth_unrolling(const struct analysis *a, const struct value *iterable)
{
    if (!py_is_exact_list(iterable) || iterable->container->count > MAX_UNROLLED ||
        a->is_unreachable || !py_has_spare_budget(a))
        return false;
    for (size_t i = 0; i < iterable->container->count; i++)
        if (iterable->container->items[i].value->kind > VALUE_NUMBER)
            return true;
    return false;
}

typedef void iteration_function(struct analysis *a, const struct ast *node,
                                const struct value *element);

/* Returns whether each item had an iteration of its own. */
static bool unroll(struct analysis *a, const struct ast *node, const struct value *list,
                   iteration_function *iterate)
{
    const struct container items = *list->container;
    for (size_t i = 0; i < items.count && a->flow < FLOW_BREAK; i++) {
        const bool is_cut_short = i > 0 && !py_has_spare_budget(a);
        const struct value *element = items.items[i].value;
        a->repeats += i > 0;
        /* With no more work to spare, one iteration stands for all that are left. */
        for (size_t later = i + 1; is_cut_short && later < items.count; later++)
            element = py_join(a, element, items.items[later].value);
        iterate(a, node, element);
        a->repeats -= i > 0;
        if (is_cut_short)
            return false;
    }
    return true;
}

static void run_iteration(struct analysis *a, const struct ast *loop, const struct value *element)
{
    if (loop->kind == AST_FOR)
        py_assign(a, loop->first->first, element);
    else
        py_eval_noescape(a, loop->first);
    py_execute(a, loop->first->next);
}

/* In a later iteration, what the loop assigns is no longer what it was before the first. */
static void widen_assigned(struct analysis *a, const struct scope *assigned)
{
    const struct binding *at = assigned->last;
    if (!py_spend(a, assigned->count / 4))
        return;
    for (size_t i = 0; i < assigned->count; i++, at = at->previous) {
        struct variable *variable = py_variable(a, a->frame, at->name);
        const struct value *value = variable->value;
        if (value && value != &py_unknown && value->kind != VALUE_LIST && value->kind != VALUE_DICT)
            py_set(a, variable, py_join(a, value, &py_unknown));
    }
}

static bool assigns_library(struct analysis *a, const struct scope *assigned)
{
    const struct binding *at = assigned->last;
    if (a->repeats > 0 || !py_spend(a, assigned->count / 4))
        return false;
    for (size_t i = 0; i < assigned->count; i++, at = at->previous) {
        const struct value *value = or_unknown(py_variable(a, a->frame, at->name)->value);
        for (size_t j = 0; j < option_count(value); j++)
            if (option_at(value, j)->kind == VALUE_LIBRARY && py_is_relevant(option_at(value, j)))
                return true;
    }
    return false;
}

void py_execute_loop(struct analysis *a, const struct ast *node)
{
    const struct ast *otherwise = node->first->next->next;
    const struct value *iterable =
        node->kind == AST_FOR ? py_eval(a, node->first->first->next) : &py_unknown;
    if (is_worth_unrolling(a, iterable)) {
        unroll(a, node, iterable, run_iteration);
    } else {
        const struct value *element = py_element(a, iterable);
        struct fork fork = py_fork(a);
        py_enter_arm(a, &fork, false);
        widen_assigned(a, node->scope);
        run_iteration(a, node, element);
        /* The next iteration may call what this one assigned. */
        if (assigns_library(a, node->scope)) {
            a->repeats++;
            run_iteration(a, node, element);
            a->repeats--;
        }
        py_leave_arm(a, &fork);
        py_merge(a, &fork);
    }
    a->flow = FLOW_ON;
    if (!otherwise)
        return;
    struct fork fork = py_fork(a);
    py_enter_arm(a, &fork, false);
    py_execute(a, otherwise);
    py_leave_arm(a, &fork);
    py_merge(a, &fork);
}

/* The frame's result is the container being built. */
static void run_clauses(struct analysis *a, const struct ast *node, const struct value *element)
{
    const struct value *result = a->frame->result;
    const struct ast *produced = node->first;
    bool was_unreachable = a->is_unreachable;
    py_assign(a, produced->next->first, element);
    for (const struct ast *clause = produced->next->next; clause; clause = clause->next) {
        enum truth truth = TRUTH_MAYBE;
        if (clause->kind == AST_FOR_IN)
            py_assign(a, clause->first, py_element(a, py_eval(a, clause->first->next)));
        else
            truth = py_truth(py_eval_noescape(a, clause));
        result->container->is_exact &= truth != TRUTH_MAYBE;
        a->is_unreachable |= truth == TRUTH_NO;
    }
    bool is_pair = produced->kind == AST_PAIR;
    const struct value *key = is_pair ? py_eval_escaping(a, produced->first) : NULL;
    const struct value *value = py_eval_escaping(a, is_pair ? produced->first->next : produced);
    if (a->is_unreachable == was_unreachable && is_pair)
        py_put(a, result, key, value);
    else if (a->is_unreachable == was_unreachable)
        py_append(a, result, value);
    a->is_unreachable = was_unreachable;
}

const struct value *py_eval_comprehension(struct analysis *a, const struct ast *node)
{
    const struct value *iterable = py_eval(a, node->first->next->first->next);
    const struct value *result =
        py_container(a, node->first->kind == AST_PAIR ? VALUE_DICT : VALUE_LIST);
    struct py_frame *outer = a->frame;
    a->frame = py_new_frame(a, FRAME_COMPREHENSION, outer);
    a->frame->result = result;
    a->flow = FLOW_ON;
    if (is_worth_unrolling(a, iterable)) {
        bool is_complete = unroll(a, node, iterable, run_clauses);
        result->container->is_exact &= is_complete;
    } else {
        run_clauses(a, node, py_element(a, iterable));
        result->container->is_exact = false;
    }
    a->frame = outer;
    return result;
}
