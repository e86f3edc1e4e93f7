/* Expressions, with constant folding of what builds a target or decides a branch. */
#include <string.h>

#include "contract/lint/python/models/api.h"

static const struct value *eval_as(struct analysis *a, const struct ast *node, bool is_noescape)
{
    bool was_noescape = a->is_noescape;
    a->is_noescape = is_noescape;
    const struct value *value = py_eval(a, node);
    a->is_noescape = was_noescape;
    return value;
}

const struct value *py_eval_noescape(struct analysis *a, const struct ast *node)
{
    return eval_as(a, node, true);
}

const struct value *py_eval_escaping(struct analysis *a, const struct ast *node)
{
    const struct value *value = py_eval(a, node);
    if (value->kind >= VALUE_LIBRARY && !a->is_noescape) {
        a->offset = node->offset;
        py_escape(a, value);
    }
    return value;
}

static const struct value *eval_call(struct analysis *a, const struct value *callee,
                                     const struct ast *chain, const struct ast *call)
{
    const bool is_library = callee->kind == VALUE_LIBRARY;
    const struct api *api = is_library ? callee->library->api : NULL;
    /* Most calls are of this kind, and need no list of their arguments. */
    if (is_library ? !api && !checker_forbids_calls(a->checker) : callee->kind == VALUE_UNKNOWN) {
        for (const struct ast *node = call->first; node; node = node->next) {
            const struct ast *argument = node->kind == AST_KEYWORD ? node->first : node;
            if (argument->kind >= AST_NAME)
                py_eval_escaping(a, argument);
        }
        return &py_unknown;
    }
    a->is_noescape = api && (api->traits & API_NOESCAPE);
    struct arguments arguments = py_eval_arguments(a, call);
    a->is_noescape = false;
    a->offset = chain->offset;
    a->is_bare_call = call == chain->first->next && chain->first->kind == AST_NAME;
    const struct value *result = py_call(a, callee, &arguments);
    a->is_bare_call = false;
    return result;
}

const struct value *py_eval_chain(struct analysis *a, const struct ast *chain,
                                  const struct ast *end)
{
    const bool was_noescape = a->is_noescape;
    a->is_noescape = false;
    const struct value *value = py_eval(a, chain->first);
    for (const struct ast *trailer = chain->first->next; trailer != end; trailer = trailer->next) {
        count_step(a);
        a->offset = chain->offset;
        if (trailer->kind == AST_ATTRIBUTE) {
            value = py_attribute(a, value, trailer->name);
        } else if (trailer->kind == AST_CALL) {
            value = eval_call(a, value, chain, trailer);
        } else if (trailer->first->kind == AST_SLICE) {
            value = py_slice(a, value, trailer->first);
        } else {
            const struct value *key = py_eval_noescape(a, trailer->first);
            a->offset = chain->offset;
            value = py_item(a, value, key);
        }
    }
    a->is_noescape = was_noescape;
    return value;
}

static const struct value *eval_field(struct analysis *a, const struct ast *node)
{
    const struct value *value = py_eval_noescape(a, node->first);
    if (value->kind == VALUE_LIBRARY && symbol_is(value->library->name, "__name__"))
        value = py_literal(a, "__main__"); /* as in patch(f"{__name__}.requests") */
    bool has_format = node->first->next && py_eval(a, node->first->next) != &py_empty_text;
    return node->detail || has_format ? &py_unknown_text : value;
}

static void add_item(struct analysis *a, const struct value *container, const struct ast *item)
{
    if (item->kind == AST_PAIR) {
        const struct value *key = py_eval_escaping(a, item->first);
        py_put(a, container, key, py_eval_escaping(a, item->first->next));
    } else if (item->kind == AST_STAR || item->kind == AST_DOUBLE_STAR) {
        py_extend(a, container, py_eval(a, item->first));
    } else {
        py_append(a, container, py_eval_escaping(a, item));
    }
}

static struct py_frame *function_frame(const struct analysis *a)
{
    struct py_frame *frame = a->frame;
    while (frame->kind == FRAME_COMPREHENSION)
        frame = frame->parent;
    return frame;
}

static const struct value *eval_yield(struct analysis *a, const struct ast *node)
{
    struct py_frame *frame = function_frame(a);
    frame->yielded_mocks = a->mocks;
    if (node->first)
        add_item(a, frame->is_generator ? frame->result : py_container(a, VALUE_LIST), node->first);
    return &py_unknown;
}

static const struct value *concatenated(struct analysis *a, const struct value *left,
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
    return left->kind == VALUE_LIST ? concatenated(a, left, right) : &py_unknown;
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
        text = py_concat(a, text, i < most ? left : &py_unknown_text);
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
static const struct value *bitwise_or(struct analysis *a, const struct value *left,
                                      const struct value *right)
{
    if (left->kind == VALUE_NUMBER && right->kind == VALUE_NUMBER)
        return py_number(a, left->number | right->number);
    if (left->kind == VALUE_DICT || left->kind == VALUE_LIST)
        return concatenated(a, left, right);
    const struct value *known = left->kind == VALUE_NUMBER ? left : right;
    if (known->kind != VALUE_NUMBER)
        return &py_unknown;
    return py_join(a, py_number(a, known->number | INT32_MIN), &py_false);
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
        const struct container_item *entry = &right->container->items[i];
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

const struct value *py_operate(struct analysis *a, uint8_t op, const struct value *left,
                               const struct value *right)
{
    static binary_function *const folds[TOKEN_KINDS] = {
        ['+'] = add,         ['*'] = multiply,   ['/'] = divide,
        ['%'] = modulo,      ['|'] = bitwise_or, [TOKEN_EQUAL] = equal,
        [TOKEN_IS] = equal,  [TOKEN_IN] = is_in, [TOKEN_NOT_EQUAL] = equal,
        [TOKEN_NOT] = is_in,
    };
    const struct value *value = folds[op] ? py_combine(a, folds[op], left, right) : &py_unknown;
    return op == TOKEN_NOT_EQUAL || op == TOKEN_NOT ? negate(value) : value;
}

static const struct value *eval_binary(struct analysis *a, const struct ast *node)
{
    const bool was_noescape = a->is_noescape;
    a->is_noescape |= node->kind == AST_COMPARE;
    const struct value *value = py_eval(a, node->first);
    for (const struct ast *operand = node->first->next; operand; operand = operand->next)
        value = py_operate(a, operand->op, value, py_eval(a, operand));
    a->is_noescape = was_noescape;
    return node->kind == AST_COMPARE && node->first->next->next ? &py_unknown : value;
}

/* NULL if the arm is not taken. */
static const struct value *eval_arm(struct analysis *a, struct fork *fork, const struct ast *node,
                                    bool is_skipped)
{
    py_enter_arm(a, fork, is_skipped);
    const struct value *value = py_eval(a, node);
    a->flow = FLOW_ON; /* even after sys.exit(), since the statement goes on */
    py_leave_arm(a, fork);
    return !is_skipped || value->kind == VALUE_LIBRARY ? value : NULL;
}

static const struct value *eval_bool_op(struct analysis *a, const struct ast *node)
{
    enum truth stops_at = node->first->next->op == TOKEN_OR ? TRUTH_YES : TRUTH_NO;
    const struct value *last = py_eval(a, node->first);
    const struct value *result = NULL;
    bool has_stopped = false;
    for (const struct ast *operand = node->first->next; operand; operand = operand->next) {
        for (size_t i = 0; last && i < option_count(last); i++) {
            enum truth truth = py_truth(option_at(last, i));
            if (truth == stops_at || truth == TRUTH_MAYBE)
                result = py_join(a, result, option_at(last, i));
        }
        has_stopped |= last && py_truth(last) == stops_at;
        struct fork fork = py_fork(a);
        last = eval_arm(a, &fork, operand, has_stopped);
        py_merge(a, &fork);
    }
    return or_unknown(py_join(a, result, last));
}

static const struct value *eval_conditional(struct analysis *a, const struct ast *node)
{
    const struct ast *test = node->first->next;
    enum truth truth = py_truth(py_eval_noescape(a, test));
    struct fork fork = py_fork(a);
    fork.is_exhaustive = true;
    const struct value *yes = eval_arm(a, &fork, node->first, truth == TRUTH_NO);
    const struct value *no = eval_arm(a, &fork, test->next, truth == TRUTH_YES);
    py_merge(a, &fork);
    return or_unknown(py_join(a, yes, no));
}

static const struct value *eval_inner(struct analysis *a, const struct ast *node)
{
    const struct value *value;
    switch (node->kind) {
    case AST_CHAIN:
        return py_eval_chain(a, node, NULL);
    case AST_FORMAT:
        value = &py_empty_text;
        for (const struct ast *piece = node->first; piece; piece = piece->next)
            value = py_concat(a, value, py_eval(a, piece));
        return value;
    case AST_FIELD:
        return eval_field(a, node);
    case AST_TUPLE:
    case AST_LIST:
    case AST_SET:
    case AST_DICT:
        value = py_container(a, node->kind == AST_DICT ? VALUE_DICT : VALUE_LIST);
        for (const struct ast *item = node->first; item; item = item->next)
            add_item(a, value, item);
        return value;
    case AST_BINARY:
    case AST_COMPARE:
        return eval_binary(a, node);
    case AST_BOOL_OP:
        return eval_bool_op(a, node);
    case AST_UNARY:
        value = py_eval(a, node->first);
        if (node->detail == TOKEN_NOT)
            return negate(value);
        if (node->detail == '-' && value->kind == VALUE_NUMBER)
            return py_number(a, -value->number);
        return node->detail == TOKEN_AWAIT ? value : &py_unknown;
    case AST_CONDITIONAL:
        return eval_conditional(a, node);
    case AST_WALRUS:
        value = eval_as(a, node->first, false);
        py_store(a, function_frame(a), node->name, value);
        return value;
    case AST_YIELD:
        return eval_yield(a, node);
    case AST_COMPREHENSION:
        return py_eval_comprehension(a, node);
    case AST_LAMBDA:
        return py_make_function(a, node);
    default:
        for (const struct ast *child = node->first; child; child = child->next)
            py_eval_noescape(a, child);
        return &py_unknown;
    }
}

const struct value *py_eval(struct analysis *a, const struct ast *node)
{
    count_step(a);
    switch (node->kind) {
    case AST_NAME:
        a->offset = node->offset;
        return py_load(a, a->frame, node->name);
    case AST_TEXT:
        return py_text(a, *node->text);
    case AST_NUMBER:
        return py_number(a, node->number);
    case AST_NONE:
        return &py_none;
    default:
        a->depth++;
        const struct value *value = eval_inner(a, node);
        a->depth--;
        return value;
    }
}
