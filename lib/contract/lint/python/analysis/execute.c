/* Statements, and the targets that they assign to. */
#include <string.h>

#include "contract/lint/python/models/api.h"

static void assign_to_chain(struct analysis *a, const struct ast *chain, const struct value *value)
{
    const struct ast *last = chain->last;
    const struct value *owner = py_eval_chain(a, chain, last);
    a->offset = chain->offset;
    py_escape(a, value);
    if (last->kind == AST_ATTRIBUTE)
        py_set_attribute(a, owner, last->name, value);
    else
        py_set_item(a, owner, py_eval_noescape(a, last->first), value);
}

static void unpack(struct analysis *a, const struct ast *targets, const struct value *value)
{
    int64_t position = 0;
    bool is_sequence = option_at(value, 0)->kind == VALUE_LIST;
    for (const struct ast *target = targets->first; target; target = target->next) {
        if (target->kind == AST_STAR) {
            size_t from = (size_t)MAX(position, 0);
            position = 0;
            for (const struct ast *later = target->next; later && position > -MAX_ITEMS;
                 later = later->next)
                position--;
            size_t to = py_is_exact_list(value) ? value->container->count + (size_t)position : 0;
            bool fits = from < to && to <= value->container->count;
            py_assign(a, target->first, fits ? py_sublist(a, value, from, to) : &py_unknown);
        } else {
            py_assign(a, target,
                      is_sequence ? py_item(a, value, py_number(a, position++)) : &py_unknown);
        }
    }
}

void py_assign(struct analysis *a, const struct ast *target, const struct value *value)
{
    count_step(a);
    switch (target->kind) {
    case AST_NAME: {
        struct variable *variable = py_variable(a, a->frame, target->name);
        if (variable->frame != a->frame || a->frame->kind == FRAME_CLASS) {
            a->offset = target->offset;
            py_escape(a, value);
        }
        py_set(a, variable, value);
        break;
    }
    case AST_CHAIN:
        assign_to_chain(a, target, value);
        break;
    case AST_TUPLE:
    case AST_LIST:
        unpack(a, target, value);
        break;
    case AST_STAR:
    case AST_SUBPATTERNS:
    case AST_OR_PATTERN:
        for (const struct ast *part = target->first; part; part = part->next)
            py_assign(a, part, target->kind == AST_OR_PATTERN ? value : &py_unknown);
        break;
    default: /* a literal in a pattern */
        py_eval_noescape(a, target);
    }
}

/* In `a, b = f, g` the tuple is gone at once, so nothing escapes through it. */
static bool is_parallel(const struct ast *value)
{
    const struct ast *target = value->next;
    if (value->kind != AST_TUPLE || target->kind != AST_TUPLE || target->next)
        return false;
    const struct ast *name = target->first;
    const struct ast *item = value->first;
    for (; name && item; name = name->next, item = item->next)
        if (name->kind != AST_NAME || (item->kind != AST_NAME && item->kind != AST_CHAIN))
            return false;
    return !name && !item;
}

static void execute_aug_assign(struct analysis *a, const struct ast *node)
{
    const struct ast *operand = node->first->next;
    const struct value *old = py_eval(a, node->first);
    const struct value *value = py_eval(a, operand);
    bool is_in_place = (old->kind == VALUE_LIST && operand->op == '+') ||
                       (old->kind == VALUE_DICT && operand->op == '|');
    if (is_in_place)
        py_extend(a, old, value);
    else
        py_assign(a, node->first, py_operate(a, operand->op, old, value));
}

static void execute_delete(struct analysis *a, const struct ast *target)
{
    if (target->kind == AST_NAME) {
        bool is_global = !a->frame->parent && py_find_api(a, a->root, target->name);
        py_store(a, a->frame, target->name, is_global ? py_member(a, a->root, target->name) : NULL);
    } else if (target->kind == AST_CHAIN) {
        assign_to_chain(a, target, &py_unknown);
    } else {
        for (const struct ast *part = target->first; part; part = part->next)
            execute_delete(a, part);
    }
}

static void emit_import(struct analysis *a, const char *name)
{
    checker_depends_on(a->checker, (struct known_text){bytes_of(name), true});
    if (*name != '.')
        py_emit(a, (struct event){EVENT_MODULE, .what = name});
}

/* A member may be a module too. */
static void emit_member(struct analysis *a, const struct symbol *module,
                        const struct symbol *member)
{
    if (!py_spend_on_text(a, module->len)) {
        checker_depends_on(a->checker, py_unknown_text.text);
        return;
    }
    char *name = arena_alloc(a->arena, module->len + member->len + 2);
    char *end = stpcpy(name, module->text);
    stpcpy(end[-1] == '.' ? end : stpcpy(end, "."), member->text);
    emit_import(a, name);
}

/* Only the names that the tables know can be bound. */
static void import_all(struct analysis *a, struct library *module)
{
    const struct symbol_map *apis = py_apis_of(a, module);
    if (!py_spend(a, apis->capacity))
        return;
    for (uint32_t i = 0; i < apis->capacity; i++) {
        struct symbol *name = apis->slots[i].key;
        const struct api *api = apis->slots[i].item;
        if (name && *name->text != '_' && !(api->traits & API_ATTRIBUTE && api->rule))
            py_store(a, a->frame, name, py_member(a, module, name));
    }
}

/* What another of the program's files holds is not known. */
static void execute_import(struct analysis *a, const struct ast *node)
{
    struct bytes name = {node->name->text, node->name->len};
    bool binds_first_part = node->kind == AST_IMPORT && !node->first;
    a->offset = node->offset;
    a->spent += a->repeats ? name.len / 16 : 0;
    if (binds_first_part)
        name.len = strcspn(name.data, ".");
    const struct value *module = py_import(a, name);
    if (node->kind == AST_IMPORT) {
        emit_import(a, node->name->text);
        py_store(a, a->frame,
                 binds_first_part ? symbol_intern(&a->module->symbols, name) : node->first->name,
                 module);
        return;
    }
    for (const struct ast *member = node->first; member; member = member->next) {
        count_step(a);
        a->offset = node->offset;
        if (a->repeats == 0)
            emit_member(a, node->name, member->name);
        struct symbol *bound = member->first ? member->first->name : member->name;
        if (module->kind != VALUE_LIBRARY)
            py_store(a, a->frame, bound, py_attribute(a, module, member->name));
        else if (*member->name->text == '*')
            import_all(a, module->library);
        else
            py_store(a, a->frame, bound, py_member(a, module->library, member->name));
    }
}

static void execute_block(struct analysis *a, const struct ast *block)
{
    bool was_unreachable = a->is_unreachable;
    enum flow ending = FLOW_ON;
    for (const struct ast *statement = block->first; statement; statement = statement->next) {
        a->flow = FLOW_ON;
        py_execute(a, statement);
        if (a->flow != FLOW_ON && ending == FLOW_ON) {
            ending = a->flow;
            a->is_unreachable = true;
        }
    }
    a->is_unreachable = was_unreachable;
    a->flow = ending;
}

static void execute_if(struct analysis *a, const struct ast *node)
{
    struct fork fork = py_fork(a);
    for (const struct ast *part = node->first; part; part = part->next) {
        enum truth truth = TRUTH_YES;
        if (part->kind != AST_BLOCK) {
            truth = py_truth(py_eval_noescape(a, part));
            part = part->next;
        }
        py_enter_arm(a, &fork, fork.is_exhaustive || truth == TRUTH_NO);
        py_execute(a, part);
        py_leave_arm(a, &fork);
        fork.is_exhaustive |= truth == TRUTH_YES;
    }
    py_merge(a, &fork);
}

static void execute_match(struct analysis *a, const struct ast *node)
{
    const struct value *subject = py_eval(a, node->first);
    struct fork fork = py_fork(a);
    for (const struct ast *option = node->first->next; option; option = option->next) {
        const struct ast *pattern = option->first;
        const struct ast *guard = pattern->next;
        enum truth truth =
            pattern->kind == AST_EMPTY || pattern->kind == AST_NAME ? TRUTH_YES : TRUTH_MAYBE;
        if (pattern->kind == AST_TEXT || pattern->kind == AST_NUMBER)
            truth = py_equals(py_eval(a, pattern), subject);
        py_enter_arm(a, &fork, fork.is_exhaustive || truth == TRUTH_NO);
        py_assign(a, pattern, subject);
        py_eval_noescape(a, guard);
        py_execute(a, guard->next);
        py_leave_arm(a, &fork);
        fork.is_exhaustive |= truth == TRUTH_YES && guard->kind == AST_EMPTY;
    }
    py_merge(a, &fork);
}

static void execute_try(struct analysis *a, const struct ast *node)
{
    const struct ast *otherwise = node->first->next;
    const struct ast *finally = otherwise->next;
    struct fork fork = py_fork(a);
    fork.is_exhaustive = true;
    py_enter_arm(a, &fork, false);
    py_execute(a, node->first);
    enum flow flow = a->flow;
    py_execute(a, otherwise);
    a->flow = MAX(a->flow, flow);
    py_leave_arm(a, &fork);
    size_t body_end = a->outcomes.count;
    for (const struct ast *handler = finally->next; handler; handler = handler->next) {
        py_enter_arm(a, &fork, false);
        py_resume_after(a, &fork, body_end);
        py_eval(a, handler->first);
        py_assign(a, handler->first->next, &py_unknown);
        py_execute(a, handler->first->next->next);
        py_leave_arm(a, &fork);
    }
    py_merge(a, &fork);
    flow = a->flow;
    py_execute(a, finally);
    a->flow = MAX(a->flow, flow);
}

/* A generator here was made a manager by contextlib. */
static const struct value *enter(struct analysis *a, const struct value *manager,
                                 const struct value *name)
{
    if (manager->kind == VALUE_LIST)
        return py_element(a, manager);
    if (manager->kind != VALUE_INSTANCE && manager->kind != VALUE_OBJECT)
        return manager;
    const struct value *method = py_getattr(a, manager, name);
    if (method == &py_unknown)
        method = py_attribute(a, manager, py_symbol(a, "__aenter__"));
    return method == &py_unknown ? manager : py_call_with(a, method, NULL);
}

static void execute_with(struct analysis *a, const struct ast *node)
{
    const struct value *cwd = a->cwd.value;
    const struct mock *mocks = a->mocks;
    const struct ast *item = node->first;
    for (; item->kind == AST_WITH_ITEM; item = item->next) {
        const struct value *manager = py_eval(a, item->first);
        const struct value *value = py_combine(a, enter, manager, py_literal(a, "__enter__"));
        if (item->first->next)
            py_assign(a, item->first->next, value);
    }
    bool has_moved = a->cwd.value != cwd;
    const bool has_mocked = a->mocks != mocks;
    py_execute(a, item);
    if (has_mocked)
        a->mocks = mocks;
    if (has_moved) /* a manager that changes the directory changes it back */
        py_set(a, &a->cwd, cwd);
    a->flow = FLOW_ON; /* it may swallow an exception */
}

void py_execute(struct analysis *a, const struct ast *node)
{
    const struct value *value;
    count_step(a);
    a->depth++;
    switch (node->kind) {
    case AST_BLOCK:
        execute_block(a, node);
        break;
    case AST_ASSIGN:
        value =
            is_parallel(node->first) ? py_eval_noescape(a, node->first) : py_eval(a, node->first);
        for (const struct ast *target = node->first->next; target; target = target->next)
            py_assign(a, target, value);
        break;
    case AST_AUG_ASSIGN:
        execute_aug_assign(a, node);
        break;
    case AST_DELETE:
        execute_delete(a, node->first);
        break;
    case AST_RETURN:
        value = node->first ? py_eval_escaping(a, node->first) : &py_none;
        if (!a->is_unreachable && !a->frame->is_generator)
            a->frame->result = py_join(a, a->frame->result, value);
        a->flow = FLOW_LEAVE;
        break;
    case AST_RAISE:
        for (const struct ast *child = node->first; child; child = child->next)
            py_eval(a, child);
        a->flow = FLOW_LEAVE;
        break;
    case AST_JUMP:
        a->flow = node->detail == TOKEN_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
        break;
    case AST_IMPORT:
    case AST_IMPORT_FROM:
        execute_import(a, node);
        break;
    case AST_IF:
        execute_if(a, node);
        break;
    case AST_WHILE:
    case AST_FOR:
        py_execute_loop(a, node);
        break;
    case AST_TRY:
        execute_try(a, node);
        break;
    case AST_WITH:
        execute_with(a, node);
        break;
    case AST_MATCH:
        execute_match(a, node);
        break;
    case AST_FUNCTION:
    case AST_CLASS:
        py_define(a, node);
        break;
    default:
        py_eval(a, node);
    }
    a->depth--;
}
