/* The file's own functions: defining them, and following calls into them. */
#include "contract/lint/python/models/api.h"

enum { MAX_DOUBTFUL_REPEATS = 2 };

const struct value *py_make_function(struct analysis *a, const struct ast *node)
{
    struct function *function = ARENA_NEW(a->arena, struct function);
    function->node = node;
    function->parent = a->frame;
    function->owner = a->frame->kind == FRAME_CLASS ? a->frame->owner : NULL;
    for (const struct ast *parameter = node->first->first; parameter; parameter = parameter->next) {
        count_step(a);
        if (parameter->kind == AST_MENTION) {
            py_evaluate(a, parameter);
        } else if (parameter->first) {
            const struct value *preset = py_hand_on(a, parameter->first);
            ARENA_PUSH(a->arena, &function->defaults, preset);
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
        const struct value *decorator = py_evaluate(a, at);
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
struct supply {
    const struct value *self;
    const struct arguments *arguments;
    size_t next;
    uint64_t taken_keywords; /* by position; there are no more arguments than bits */
};

static const struct value *take_positional(struct supply *supply)
{
    const struct value *value = supply->self;
    supply->self = NULL;
    for (; !value && supply->next < supply->arguments->count; supply->next++)
        if (!supply->arguments->items[supply->next].keyword)
            value = supply->arguments->items[supply->next].value;
    return value;
}

static const struct value *take_named(struct supply *supply, const struct ast *parameter)
{
    const struct value *value =
        parameter->detail == PARAMETER_PLAIN ? take_positional(supply) : NULL;
    if (value)
        return value;
    for (size_t i = 0; i < supply->arguments->count; i++) {
        if (supply->arguments->items[i].keyword == parameter->name) {
            supply->taken_keywords |= UINT64_C(1) << i;
            value = supply->arguments->items[i].value;
        }
    }
    return value;
}

static const struct value *take_rest(struct analysis *a, struct supply *supply, bool wants_keywords)
{
    const struct value *rest = py_container(a, wants_keywords ? VALUE_DICT : VALUE_LIST);
    for (const struct value *value; !wants_keywords && (value = take_positional(supply));)
        py_append(a, rest, value);
    for (size_t i = 0; wants_keywords && i < supply->arguments->count; i++) {
        const struct argument *argument = &supply->arguments->items[i];
        if (argument->keyword && !(supply->taken_keywords >> i & 1))
            py_put(a, rest, py_literal(a, argument->keyword->text), argument->value);
    }
    if (supply->arguments->is_open)
        py_extend(a, rest, &py_unknown);
    return rest;
}

static void bind_parameters(struct analysis *a, const struct function *function,
                            struct supply supply, bool is_first_run)
{
    size_t defaults_seen = 0;
    for (const struct ast *parameter = function->node->first->first; parameter;
         parameter = parameter->next) {
        count_step(a);
        if (parameter->kind != AST_PARAMETER)
            continue;
        const struct value *preset =
            parameter->first ? function->defaults.items[defaults_seen++] : NULL;
        const struct value *value =
            parameter->detail < PARAMETER_STAR
                ? take_named(&supply, parameter)
                : take_rest(a, &supply, parameter->detail == PARAMETER_DOUBLE_STAR);
        /* Where callers were seen, they show whether a default is used. */
        if (!value && supply.arguments->is_open)
            value = py_either(a, &py_unknown, is_first_run ? preset : NULL);
        value = or_unknown(value ? value : preset);
        py_declare(a, a->frame, parameter->name)->value = value;
        if (parameter == function->node->first->first && function->owner)
            a->frame->self = value;
    }
}

static const struct value *run(struct analysis *a, struct function *function, struct supply supply)
{
    struct scope *scope = function->node->scope;
    struct frame *caller = a->frame;
    struct frame *frame = py_new_frame(a, FRAME_FUNCTION, function->parent);
    bool was_mention = a->is_mention;
    bool is_repeat = scope->has_run;
    size_t sightings = a->sightings;
    size_t targets = a->targets;
    enum flow flow = a->flow;
    const struct mock *outer_mocks = a->mocks;

    py_start_mocks(a, function);
    const bool has_own_mocks = a->mocks != outer_mocks;
    a->is_bare_call = false;
    scope->has_run = true;
    function->active_calls++;
    a->repeats += is_repeat;
    a->is_mention = false;
    a->flow = FLOW_ON;
    a->frame = frame;
    frame->is_generator = scope->is_generator;
    frame->result = scope->is_generator ? py_container(a, VALUE_LIST) : NULL;
    bind_parameters(a, function, supply, !is_repeat);
    py_declare_scope(a, frame, scope);
    py_execute(a, function->node->first->next);
    if (a->flow == FLOW_ON && !frame->is_generator)
        frame->result = py_either(a, frame->result, &py_none);
    if (py_test_role(function) == TEST_SET_UP)
        py_keep_mocks(a, function, frame->is_generator ? frame->yielded_mocks : a->mocks);
    if (frame->yielded_mocks) /* as a context manager, it is left where it yields */
        a->mocks = frame->yielded_mocks;
    else if (has_own_mocks)
        a->mocks = outer_mocks;
    a->frame = caller;
    a->flow = flow;
    a->is_mention = was_mention;
    a->repeats -= is_repeat;
    function->active_calls--;

    const struct value *result = or_unknown(frame->result);
    scope->has_targets |= a->targets != targets;
    scope->matters |= a->sightings != sightings || py_is_notable(result);
    return result;
}

/* A small file has work to spare for every call. In a large one, a function is run again only if
 * its earlier runs or its arguments give a reason. */
static bool is_worth_following(struct analysis *a, const struct function *function,
                               const struct arguments *arguments)
{
    const struct scope *summary = function->node->scope;
    if (a->is_unreachable || !summary->has_run)
        return !a->is_unreachable && !a->is_quiet;
    if (py_has_spare(a))
        return function->active_calls < 2;
    const bool may_doubt = a->repeats < MAX_DOUBTFUL_REPEATS;
    bool has_reason = summary->has_targets || (may_doubt && summary->matters);
    for (size_t i = 0; !has_reason && i < arguments->count; i++) {
        const struct value *value = arguments->items[i].value;
        /* The dangerous functions of a module such as os are seen only by following it. */
        bool is_dangerous = value->kind == VALUE_LIBRARY &&
                            py_find_api(a, value->library, py_symbol(a, "<computed>"));
        has_reason = is_dangerous || (may_doubt && py_is_notable(value));
    }
    return has_reason && function->active_calls == 0 && py_spend(a, 1);
}

const struct value *py_follow(struct analysis *a, struct function *function,
                              const struct value *self, const struct arguments *arguments)
{
    const struct scope *summary = function->node->scope;
    if (is_worth_following(a, function, arguments) && py_has_room(a))
        return run(a, function, (struct supply){self, arguments});
    a->targets += summary->has_targets;
    a->sightings += summary->matters || !summary->has_run;
    return &py_unknown;
}

/* The list grows meanwhile, by the functions inside those that are run. */
static void run_uncalled(struct analysis *a, enum test_role last, const struct mock *mocks)
{
    const struct arguments any = {.is_open = true};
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
            run(a, function, (struct supply){self, &any});
        py_leave_arm(a, &fork);
        py_merge(a, &fork);
    }
}

/* Tests go first, so that what only they call is seen under their mocks. */
void py_run_uncalled(struct analysis *a, const struct mock *foreign)
{
    const struct mock *mocks = foreign;
    py_add_mocks(a, &mocks, a->mocks);
    for (enum test_role last = TEST_SET_UP; last <= TEST_NONE; last++)
        run_uncalled(a, last, mocks);
}
