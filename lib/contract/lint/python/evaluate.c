/* Expressions. */
#include "contract/lint/python/api.h"

static const struct value *evaluate_as(struct analysis *a, const struct ast *node, bool is_mention)
{
    bool was_mention = a->is_mention;
    a->is_mention = is_mention;
    const struct value *value = py_evaluate(a, node);
    a->is_mention = was_mention;
    return value;
}

const struct value *py_mention(struct analysis *a, const struct ast *node)
{
    return evaluate_as(a, node, true);
}

const struct value *py_hand_on(struct analysis *a, const struct ast *node)
{
    const struct value *value = py_evaluate(a, node);
    if (value->kind >= VALUE_LIBRARY && !a->is_mention) {
        a->offset = node->offset;
        py_note_escape(a, value);
    }
    return value;
}

/* Most calls are of this kind, and need no list of their arguments. */
static bool is_opaque(const struct analysis *a, const struct value *callee)
{
    if (callee->kind == VALUE_LIBRARY)
        return !callee->library->api && !checker_forbids_calls(a->checker);
    return callee->kind == VALUE_UNKNOWN;
}

static void hand_on_arguments(struct analysis *a, const struct ast *call)
{
    bool was_mention = a->is_mention;
    a->is_mention = false;
    for (const struct ast *node = call->first; node; node = node->next) {
        const struct ast *argument = node->kind == AST_KEYWORD ? node->first : node;
        if (argument->kind >= AST_NAME)
            py_hand_on(a, argument);
    }
    a->is_mention = was_mention;
}

static const struct value *apply_trailer(struct analysis *a, const struct value *value,
                                         const struct ast *chain, const struct ast *trailer)
{
    const uint32_t offset = chain->offset;
    count_step(a);
    a->offset = offset;
    if (trailer->kind == AST_ATTRIBUTE)
        return py_attribute(a, value, trailer->name);
    if (trailer->kind == AST_CALL && is_opaque(a, value)) {
        hand_on_arguments(a, trailer);
        return &py_unknown;
    }
    if (trailer->kind == AST_CALL) {
        struct arguments arguments = py_evaluate_arguments(a, trailer, py_only_inspects(value));
        a->offset = offset;
        a->is_bare_call = trailer == chain->first->next && chain->first->kind == AST_NAME;
        value = py_call(a, value, &arguments);
        a->is_bare_call = false;
        return value;
    }
    if (trailer->first->kind == AST_SLICE)
        return py_slice(a, value, trailer->first);
    const struct value *key = py_mention(a, trailer->first);
    a->offset = offset;
    return py_item(a, value, key);
}

const struct value *py_evaluate_chain(struct analysis *a, const struct ast *chain,
                                      const struct ast *end)
{
    const struct value *value = evaluate_as(a, chain->first, false);
    for (const struct ast *trailer = chain->first->next; trailer != end; trailer = trailer->next)
        value = apply_trailer(a, value, chain, trailer);
    return value;
}

static const struct value *evaluate_format(struct analysis *a, const struct ast *node)
{
    const struct value *text = &py_empty_text;
    for (const struct ast *piece = node->first; piece; piece = piece->next)
        text = py_concat(a, text, py_evaluate(a, piece));
    return text;
}

static const struct value *evaluate_field(struct analysis *a, const struct ast *node)
{
    const struct value *value = py_mention(a, node->first);
    if (value->kind == VALUE_LIBRARY && symbol_is(value->library->name, "__name__"))
        value = py_literal(a, "__main__"); /* as in patch(f"{__name__}.requests") */
    bool has_format = node->first->next && py_evaluate(a, node->first->next) != &py_empty_text;
    return node->detail || has_format ? &py_some_text : value;
}

static void add_item(struct analysis *a, const struct value *container, const struct ast *item)
{
    if (item->kind == AST_PAIR) {
        const struct value *key = py_hand_on(a, item->first);
        py_put(a, container, key, py_hand_on(a, item->first->next));
    } else if (item->kind == AST_STAR || item->kind == AST_DOUBLE_STAR) {
        py_extend(a, container, py_evaluate(a, item->first));
    } else {
        py_append(a, container, py_hand_on(a, item));
    }
}

static const struct value *evaluate_display(struct analysis *a, const struct ast *node)
{
    const struct value *container =
        py_container(a, node->kind == AST_DICT ? VALUE_DICT : VALUE_LIST);
    for (const struct ast *item = node->first; item; item = item->next)
        add_item(a, container, item);
    return container;
}

static struct frame *function_frame(const struct analysis *a)
{
    struct frame *frame = a->frame;
    while (frame->kind == FRAME_COMPREHENSION)
        frame = frame->parent;
    return frame;
}

static const struct value *evaluate_walrus(struct analysis *a, const struct ast *node)
{
    const struct value *value = evaluate_as(a, node->first, false);
    py_store(a, function_frame(a), node->name, value);
    return value;
}

static const struct value *evaluate_yield(struct analysis *a, const struct ast *node)
{
    struct frame *frame = function_frame(a);
    frame->yielded_mocks = a->mocks;
    if (node->first)
        add_item(a, frame->is_generator ? frame->result : py_container(a, VALUE_LIST), node->first);
    return &py_unknown;
}

static const struct value *evaluate_inner(struct analysis *a, const struct ast *node)
{
    switch (node->kind) {
    case AST_CHAIN:
        return py_evaluate_chain(a, node, NULL);
    case AST_FORMAT:
        return evaluate_format(a, node);
    case AST_FIELD:
        return evaluate_field(a, node);
    case AST_TUPLE:
    case AST_LIST:
    case AST_SET:
    case AST_DICT:
        return evaluate_display(a, node);
    case AST_BINARY:
    case AST_COMPARE:
    case AST_LOGIC:
    case AST_UNARY:
    case AST_CONDITIONAL:
        return py_evaluate_operator(a, node);
    case AST_WALRUS:
        return evaluate_walrus(a, node);
    case AST_YIELD:
        return evaluate_yield(a, node);
    case AST_COMPREHENSION:
        return py_comprehend(a, node);
    case AST_LAMBDA:
        return py_make_function(a, node);
    default:
        for (const struct ast *child = node->first; child; child = child->next)
            py_mention(a, child);
        return &py_unknown;
    }
}

const struct value *py_evaluate(struct analysis *a, const struct ast *node)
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
        const struct value *value = evaluate_inner(a, node);
        a->depth--;
        return value;
    }
}
