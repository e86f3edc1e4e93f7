/* Import statements. What another of the program's files holds is not known. */
#include <string.h>

#include "contract/lint/python/models/api.h"

const struct value *py_import(struct analysis *a, struct bytes name)
{
    const struct value *module = &a->root->value;
    const char *end = name.data + name.len;
    for (const char *at = name.data; at < end && module->kind == VALUE_LIBRARY;) {
        const char *dot = memchr(at, '.', (size_t)(end - at));
        struct bytes part = {at, (size_t)((dot ? dot : end) - at)};
        if (part.len == 0)
            return &py_unknown;
        module = py_member(a, module->library, symbol_intern(&a->module->symbols, part));
        at += part.len + 1;
    }
    return module;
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

static void import_members(struct analysis *a, const struct ast *node, const struct value *module)
{
    for (const struct ast *member = node->first; member; member = member->next) {
        count_step(a);
        a->offset = node->offset;
        if (a->repeats == 0)
            emit_member(a, node->name, member->name);
        struct symbol *name = member->first ? member->first->name : member->name;
        if (module->kind != VALUE_LIBRARY)
            py_store(a, a->frame, name, py_attribute(a, module, member->name));
        else if (*member->name->text == '*')
            import_all(a, module->library);
        else
            py_store(a, a->frame, name, py_member(a, module->library, member->name));
    }
}

void py_execute_import(struct analysis *a, const struct ast *node)
{
    struct bytes name = {node->name->text, node->name->len};
    bool binds_first_part = node->kind == AST_IMPORT && !node->first;
    a->offset = node->offset;
    a->spent += a->repeats ? name.len / 16 : 0;
    if (binds_first_part)
        name.len = strcspn(name.data, ".");
    const struct value *module = py_import(a, name);
    if (node->kind == AST_IMPORT_FROM) {
        import_members(a, node, module);
        return;
    }
    emit_import(a, node->name->text);
    py_store(a, a->frame,
             binds_first_part ? symbol_intern(&a->module->symbols, name) : node->first->name,
             module);
}
