/* Operators: those that build a target, and those that decide which way the program goes. */
#include <string.h>

#include "contract/lint/python/api.h"

static bool are_numbers(const struct value *left, const struct value *right)
{
    return left->kind == VALUE_NUMBER && right->kind == VALUE_NUMBER;
}

static const struct value *joined(struct analysis *a, const struct value *left,
                                  const struct value *right)
{
    const struct value *both = py_container(a, left->kind);
    py_extend(a, both, left);
    py_extend(a, both, right);
    return both;
}

static const struct value *add(struct analysis *a, const struct value *left,
                               const struct value *right)
{
    if (left == &py_none || right == &py_none)
        return NULL;
    if (left->kind == VALUE_TEXT || right->kind == VALUE_TEXT)
        return py_concat(a, left, right);
    return left->kind == VALUE_LIST ? joined(a, left, right) : &py_unknown;
}

static const struct value *multiply(struct analysis *a, const struct value *left,
                                    const struct value *right)
{
    if (left->kind == VALUE_LIST)
        return py_list_of(a, py_element(a, left));
    if (left->kind != VALUE_TEXT || right->kind != VALUE_NUMBER)
        return &py_unknown;
    const int64_t most = 16;
    const struct value *text = &py_empty_text;
    for (int64_t i = 0; i < MIN(right->number, most + 1); i++)
        text = py_concat(a, text, i < most ? left : &py_some_text);
    return text;
}

static const struct value *divide(struct analysis *a, const struct value *left,
                                  const struct value *right)
{
    if (left->kind != VALUE_PATH && !is_text(right))
        return &py_unknown;
    return py_as_path(a, py_join_path(a, left, right));
}

static const struct value *modulo(struct analysis *a, const struct value *left,
                                  const struct value *right)
{
    return left->kind == VALUE_TEXT ? py_percent_format(a, left, right) : &py_unknown;
}

/* The flags of os.open may show a write though only one side is known. The sign bit then stands
 * for the rest. */
static const struct value *unite(struct analysis *a, const struct value *left,
                                 const struct value *right)
{
    if (are_numbers(left, right))
        return py_number(a, left->number | right->number);
    if (left->kind == VALUE_DICT || left->kind == VALUE_LIST)
        return joined(a, left, right);
    const struct value *known = left->kind == VALUE_NUMBER ? left : right;
    if (known->kind != VALUE_NUMBER)
        return &py_unknown;
    return py_either(a, py_number(a, known->number | INT32_MIN), &py_false);
}

static const struct value *equal(struct analysis *a, const struct value *left,
                                 const struct value *right)
{
    (void)a;
    return py_boolean(py_equals(left, right));
}

static const struct value *is_in(struct analysis *a, const struct value *left,
                                 const struct value *right)
{
    if (left->kind != VALUE_TEXT || !left->text.is_whole)
        return &py_unknown;
    if (right->kind == VALUE_TEXT && py_spend_on_text(a, right->text.start.len)) {
        struct bytes part = left->text.start;
        bool is_found = memmem(right->text.start.data, right->text.start.len, part.data, part.len);
        return is_found ? &py_true : right->text.is_whole ? &py_false : &py_unknown;
    }
    /* An empty one is there to be filled, perhaps further down in the same loop. */
    if ((right->kind != VALUE_LIST && right->kind != VALUE_DICT) || !right->container->is_exact ||
        right->container->count == 0 || !py_spend(a, right->container->count))
        return &py_unknown;
    enum truth truth = TRUTH_NO;
    for (size_t i = 0; i < right->container->count && truth != TRUTH_YES; i++) {
        const struct entry *entry = &right->container->items[i];
        enum truth match = py_equals(left, entry->key ? entry->key : entry->value);
        truth = match == TRUTH_NO ? truth : match;
    }
    return py_boolean(truth);
}

static const struct value *negate(const struct value *value)
{
    enum truth truth = py_truth(value);
    return py_boolean(truth == TRUTH_MAYBE ? truth : truth == TRUTH_NO);
}

const struct value *py_operate(struct analysis *a, enum token_kind kind, const struct value *left,
                               const struct value *right)
{
    switch (kind) {
    case TOKEN_PLUS:
        return py_combine(a, add, left, right);
    case TOKEN_STAR:
        return py_combine(a, multiply, left, right);
    case TOKEN_SLASH:
        return py_combine(a, divide, left, right);
    case TOKEN_PERCENT:
        return py_combine(a, modulo, left, right);
    case TOKEN_BAR:
        return py_combine(a, unite, left, right);
    case TOKEN_EQUAL:
    case TOKEN_IS:
        return py_combine(a, equal, left, right);
    case TOKEN_NOT_EQUAL:
    case TOKEN_IS_NOT:
        return negate(py_combine(a, equal, left, right));
    case TOKEN_IN:
        return py_combine(a, is_in, left, right);
    case TOKEN_NOT_IN:
        return negate(py_combine(a, is_in, left, right));
    default:
        return &py_unknown;
    }
}

static const struct value *evaluate_binary(struct analysis *a, const struct ast *node)
{
    const struct value *value = py_evaluate(a, node->first);
    for (const struct ast *operand = node->first->next; operand; operand = operand->next)
        value = py_operate(a, operand->joiner, value, py_evaluate(a, operand));
    return value;
}

static const struct value *evaluate_compare(struct analysis *a, const struct ast *node)
{
    bool was_mention = a->is_mention;
    a->is_mention = true;
    const struct value *value = evaluate_binary(a, node);
    a->is_mention = was_mention;
    return node->first->next->next ? &py_unknown : value;
}

/* NULL if the arm is not taken. */
static const struct value *evaluate_arm(struct analysis *a, struct fork *fork,
                                        const struct ast *node, bool is_skipped)
{
    py_enter_arm(a, fork, is_skipped);
    const struct value *value = py_evaluate(a, node);
    a->flow = FLOW_ON; /* even after sys.exit(), since the statement goes on */
    py_leave_arm(a, fork);
    return !is_skipped || value->kind == VALUE_LIBRARY ? value : NULL;
}

static const struct value *evaluate_logic(struct analysis *a, const struct ast *node)
{
    enum truth stops_at = node->first->next->joiner == TOKEN_OR ? TRUTH_YES : TRUTH_NO;
    const struct value *last = py_evaluate(a, node->first);
    const struct value *result = NULL;
    bool has_stopped = false;
    for (const struct ast *operand = node->first->next; operand; operand = operand->next) {
        for (size_t i = 0; last && i < option_count(last); i++) {
            enum truth truth = py_truth(option_at(last, i));
            if (truth == stops_at || truth == TRUTH_MAYBE)
                result = py_either(a, result, option_at(last, i));
        }
        has_stopped |= last && py_truth(last) == stops_at;
        struct fork fork = py_fork(a);
        last = evaluate_arm(a, &fork, operand, has_stopped);
        py_empty_arm(&fork);
        py_merge(a, &fork);
    }
    return or_unknown(py_either(a, result, last));
}

static const struct value *evaluate_conditional(struct analysis *a, const struct ast *node)
{
    const struct ast *test = node->first->next;
    enum truth truth = py_truth(py_mention(a, test));
    struct fork fork = py_fork(a);
    const struct value *yes = evaluate_arm(a, &fork, node->first, truth == TRUTH_NO);
    const struct value *no = evaluate_arm(a, &fork, test->next, truth == TRUTH_YES);
    py_merge(a, &fork);
    return or_unknown(py_either(a, yes, no));
}

static const struct value *evaluate_unary(struct analysis *a, const struct ast *node)
{
    const struct value *value = py_evaluate(a, node->first);
    if (node->detail == TOKEN_NOT)
        return negate(value);
    if (node->detail == TOKEN_MINUS && value->kind == VALUE_NUMBER)
        return py_number(a, -value->number);
    return node->detail == TOKEN_AWAIT ? value : &py_unknown;
}

const struct value *py_evaluate_operator(struct analysis *a, const struct ast *node)
{
    switch (node->kind) {
    case AST_BINARY:
        return evaluate_binary(a, node);
    case AST_COMPARE:
        return evaluate_compare(a, node);
    case AST_LOGIC:
        return evaluate_logic(a, node);
    case AST_CONDITIONAL:
        return evaluate_conditional(a, node);
    default:
        return evaluate_unary(a, node);
    }
}
