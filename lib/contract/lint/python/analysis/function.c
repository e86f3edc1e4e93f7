/* The file's own functions: defining them, and following calls into them. */
#include "contract/lint/python/models/api.h"

enum { MAX_SPECULATIVE_REPEATS = 2 };

const struct value *py_make_function(struct analysis *a, const struct ast *node)
{
    struct function *function = ARENA_NEW(a->arena, struct function);
    function->node = node;
    function->parent = a->frame;
    function->owner = a->frame->kind == FRAME_CLASS ? a->frame->owner : NULL;
    for (const struct ast *parameter = node->first->first; parameter; parameter = parameter->next) {
        count_step(a);
        if (parameter->kind == AST_NOESCAPE) {
            py_eval(a, parameter);
        } else if (parameter->first) {
            const struct value *default_value = py_eval_escaping(a, parameter->first);
            ARENA_PUSH(a->arena, &function->defaults, default_value);
        }
    }
    const struct value *value = py_new(a, (struct value){VALUE_FUNCTION, .function = function});
    if (!node->scope->is_defined)
        ARENA_PUSH(a->arena, &a->functions, value);
    node->scope->is_defined = true;
    return value;
}

void py_define(struct analysis *a, const struct ast *node)
{
    struct values decorators = {0};
    for (const struct ast *at = node->first->next->next; at; at = at->next) {
        const struct value *decorator = py_eval(a, at);
        ARENA_PUSH(a->arena, &decorators, decorator);
    }
    const struct value *value =
        node->kind == AST_CLASS ? py_make_class(a, node) : py_make_function(a, node);
    a->offset = node->offset;
    while (decorators.count > 0) {
        const struct value *result = py_call_with(a, decorators.items[--decorators.count], value);
        /* Where a decorator's result is not known, it is taken to behave like what it was given. */
        value = result->kind == value->kind ? result : value;
    }
    py_store(a, a->frame, node->scope->name, value);
}

/* The arguments that no parameter has taken yet. */
struct unbound {
    const struct value *self;
    const struct arguments *arguments;
    size_t next;
    uint64_t taken_keywords; /* by position; there are no more arguments than bits */
};

static const struct value *take_positional(struct unbound *unbound)
{
    const struct value *value = unbound->self;
    unbound->self = NULL;
    for (; !value && unbound->next < unbound->arguments->count; unbound->next++)
        if (!unbound->arguments->items[unbound->next].keyword)
            value = unbound->arguments->items[unbound->next].value;
    return value;
}

static const struct value *take_named(struct unbound *unbound, const struct ast *parameter)
{
    const struct value *value =
        parameter->detail == PARAMETER_PLAIN ? take_positional(unbound) : NULL;
    if (value)
        return value;
    for (size_t i = 0; i < unbound->arguments->count; i++) {
        if (unbound->arguments->items[i].keyword == parameter->name) {
            unbound->taken_keywords |= UINT64_C(1) << i;
            value = unbound->arguments->items[i].value;
        }
    }
    return value;
}

static const struct value *take_rest(struct analysis *a, struct unbound *unbound,
                                     bool wants_keywords)
{
    const struct value *rest = py_container(a, wants_keywords ? VALUE_DICT : VALUE_LIST);
    for (const struct value *value; !wants_keywords && (value = take_positional(unbound));)
        py_append(a, rest, value);
    for (size_t i = 0; wants_keywords && i < unbound->arguments->count; i++) {
        const struct argument *argument = &unbound->arguments->items[i];
        if (argument->keyword && !(unbound->taken_keywords >> i & 1))
            py_put(a, rest, py_literal(a, argument->keyword->text), argument->value);
    }
    if (unbound->arguments->is_open)
        py_extend(a, rest, &py_unknown);
    return rest;
}

static void bind_parameters(struct analysis *a, const struct function *function,
                            struct unbound unbound, bool is_first_run)
{
    size_t defaults_seen = 0;
    for (const struct ast *parameter = function->node->first->first; parameter;
         parameter = parameter->next) {
        count_step(a);
        if (parameter->kind != AST_PARAMETER)
            continue;
        const struct value *default_value =
            parameter->first ? function->defaults.items[defaults_seen++] : NULL;
        const struct value *value =
            parameter->detail < PARAMETER_STAR
                ? take_named(&unbound, parameter)
                : take_rest(a, &unbound, parameter->detail == PARAMETER_DOUBLE_STAR);
        /* Where callers were seen, they show whether a default is used. */
        if (!value && unbound.arguments->is_open)
            value = py_join(a, &py_unknown, is_first_run ? default_value : NULL);
        value = or_unknown(value ? value : default_value);
        py_declare(a, a->frame, parameter->name)->value = value;
        if (parameter == function->node->first->first && function->owner)
            a->frame->self = value;
    }
}

static const struct value *run(struct analysis *a, struct function *function,
                               struct unbound unbound)
{
    struct scope *scope = function->node->scope;
    struct py_frame *caller = a->frame;
    struct py_frame *frame = py_new_frame(a, FRAME_FUNCTION, function->parent);
    bool was_noescape = a->is_noescape;
    bool is_repeat = scope->has_run;
    size_t sensitive_uses = a->sensitive_uses;
    size_t sinks = a->sinks;
    enum flow flow = a->flow;
    const struct mock *outer_mocks = a->mocks;

    py_start_mocks(a, function);
    const bool has_own_mocks = a->mocks != outer_mocks;
    a->is_bare_call = false;
    scope->has_run = true;
    function->active_calls++;
    a->repeats += is_repeat;
    a->is_noescape = false;
    a->flow = FLOW_ON;
    a->frame = frame;
    frame->is_generator = scope->is_generator;
    frame->result = scope->is_generator ? py_container(a, VALUE_LIST) : NULL;
    bind_parameters(a, function, unbound, !is_repeat);
    py_declare_scope(a, frame, scope);
    py_execute(a, function->node->first->next);
    if (a->flow == FLOW_ON && !frame->is_generator)
        frame->result = py_join(a, frame->result, &py_none);
    if (py_test_role(function) == TEST_SET_UP)
        py_keep_mocks(a, function, frame->is_generator ? frame->yielded_mocks : a->mocks);
    if (frame->yielded_mocks) /* as a context manager, it is left where it yields */
        a->mocks = frame->yielded_mocks;
    else if (has_own_mocks)
        a->mocks = outer_mocks;
    a->frame = caller;
    a->flow = flow;
    a->is_noescape = was_noescape;
    a->repeats -= is_repeat;
    function->active_calls--;

    const struct value *result = or_unknown(frame->result);
    scope->reaches_sink |= a->sinks != sinks;
    scope->is_sensitive |= a->sensitive_uses != sensitive_uses || py_is_relevant(result);
    return result;
}

/* A small file has work to spare for every call. In a large one, a function is run again only if
 * its earlier runs or its arguments give a reason. */
static bool is_worth_following(struct analysis *a, const struct function *function,
                               const struct arguments *arguments)
{
    const struct scope *summary = function->node->scope;
    if (a->is_unreachable || !summary->has_run)
        return !a->is_unreachable && !a->is_dry_run;
    if (py_has_spare_budget(a))
        return function->active_calls < 2;
    const bool may_speculate = a->repeats < MAX_SPECULATIVE_REPEATS;
    bool has_reason = summary->reaches_sink || (may_speculate && summary->is_sensitive);
    for (size_t i = 0; !has_reason && i < arguments->count; i++) {
        const struct value *value = arguments->items[i].value;
        /* The dangerous functions of a module such as os are seen only by following it. */
        bool is_dangerous = value->kind == VALUE_LIBRARY &&
                            py_find_api(a, value->library, py_symbol(a, "<computed>"));
        has_reason = is_dangerous || (may_speculate && py_is_relevant(value));
    }
    return has_reason && function->active_calls == 0 && py_spend(a, 1);
}

const struct value *py_call_function(struct analysis *a, struct function *function,
                                     const struct value *self, const struct arguments *arguments)
{
    const struct scope *summary = function->node->scope;
    if (is_worth_following(a, function, arguments) && py_check_depth(a))
        return run(a, function, (struct unbound){self, arguments});
    a->sinks += summary->reaches_sink;
    a->sensitive_uses += summary->is_sensitive || !summary->has_run;
    return &py_unknown;
}

/* Tests go first, so that what only they call is seen under their mocks. The list grows meanwhile,
 * by the functions inside those that are run. */
void py_run_uncalled(struct analysis *a, const struct mock *foreign)
{
    const struct arguments any = {.is_open = true};
    const struct mock *mocks = foreign;
    py_add_mocks(a, &mocks, a->mocks);
    for (enum test_role last = TEST_SET_UP; last <= TEST_NONE; last++) {
        for (size_t i = 0; i < a->functions.count; i++) {
            struct function *function = a->functions.items[i]->function;
            if (function->node->scope->has_run || py_test_role(function) > last)
                continue;
            a->mocks = mocks;
            a->flow = FLOW_ON;
            a->cwd.value = py_literal(a, JAIL_WORKSPACE);
            const struct value *self = function->owner ? py_likely_self(a, function) : NULL;
            struct fork fork = py_fork(a);
            py_enter_arm(a, &fork, false);
            if (!function->node->scope->has_run)
                run(a, function, (struct unbound){self, &any});
            py_leave_arm(a, &fork);
            py_merge(a, &fork);
        }
    }
}
