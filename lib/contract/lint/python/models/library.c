/* Names outside the file, and the way from a name to its row. */
#include <ctype.h>
#include <pthread.h>
#include <string.h>

#include "contract/lint/python/models/api.h"
#include "core/base/text.h"

enum { MAX_NAME = 200, MAX_COMBINATIONS = 64 };

static const struct api_table *const tables[] = {
    &py_dangerous_apis, &py_file_apis,   &py_network_apis,    &py_path_apis,     &py_string_apis,
    &py_container_apis, &py_object_apis, &py_reflection_apis, &py_callback_apis, &py_mock_apis,
};

/* Made once, and only read from then on. */
static struct arena arena;
static struct symbols owners;
static struct {
    struct apis *items; /* by the index of the owner's symbol */
    size_t count;
} rows;

static void add_row(const struct api *row)
{
    for (const char *words = row->owners; *words;) {
        struct bytes name = next_word(&words);
        struct symbol *owner = symbol_intern(&owners, name);
        for (const char *dot; (dot = memrchr(name.data, '.', name.len));) {
            name.len = (size_t)(dot - name.data);
            symbol_intern(&owners, name);
        }
        while (rows.count < owners.by_index.count)
            ARENA_PUSH(&arena, &rows, (struct apis){0});
        ARENA_PUSH(&arena, &rows.items[owner->index], row);
    }
}

static void add_all_rows(void)
{
    symbols_init(&owners, &arena, 512);
    for (size_t i = 0; i < LEN(tables); i++)
        for (size_t j = 0; j < tables[i]->count; j++)
            add_row(&tables[i]->rows[j]);
}

const struct symbols *py_owners(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_all_rows);
    return &owners;
}

struct apis py_rows_of(struct bytes name)
{
    const struct symbol *owner = symbol_find(py_owners(), name);
    return owner ? rows.items[owner->index] : (struct apis){0};
}

/* Has the row's table act on the call. */
static const struct value *act(struct analysis *a, struct library_call call)
{
    /* An action may read each of its strings, and the same long one can be given many times. */
    size_t len = text_of(call.self).start.len;
    for (size_t i = 0; i < call.arguments->count; i++)
        len += text_of(call.arguments->items[i].value).start.len;
    if (!py_spend_on_text(a, len) && !(call.api->traits & API_DANGEROUS))
        return &py_unknown;
    call.first = or_unknown(py_argument(&call, call.api->argument));
    call.second = or_unknown(py_argument(&call, call.api->detail));
    call.inner = call.self->kind == VALUE_OBJECT ? call.self->inner : &py_unknown;
    size_t i = 0;
    while ((uintptr_t)call.api - (uintptr_t)tables[i]->rows >= tables[i]->count * sizeof *call.api)
        i++;
    return or_unknown(tables[i]->act(a, &call));
}

static struct library *intern_library(struct analysis *a, struct bytes name)
{
    struct symbol *symbol = symbol_intern(&a->module->symbols, name);
    struct library *library = symbol_map_get(&a->libraries, symbol);
    if (!library) {
        library = ARENA_NEW(a->arena, struct library);
        library->value = (struct value){VALUE_LIBRARY, .library = library};
        library->name = symbol;
        library->rows = py_rows_of(name);
        library->is_modeled = symbol_find(py_owners(), name);
        symbol_map_add(a->arena, &a->libraries, symbol, library);
    }
    return library;
}

void py_start_libraries(struct analysis *a)
{
    a->any_member = py_symbol(a, "<any>");
    a->root = intern_library(a, bytes_of("builtins"));
    a->types[VALUE_UNKNOWN] = intern_library(a, bytes_of("*"));
    a->types[VALUE_TEXT] = intern_library(a, bytes_of("str"));
    a->types[VALUE_PATH] = intern_library(a, bytes_of("pathlib.Path"));
    a->types[VALUE_LIST] = intern_library(a, bytes_of("list"));
    a->types[VALUE_DICT] = intern_library(a, bytes_of("dict"));
}

const struct symbol_map *py_apis_of(struct analysis *a, struct library *owner)
{
    for (; owner->rows.count > 0; owner->rows.count--) {
        const struct api *row = owner->rows.items[owner->rows.count - 1];
        for (const char *members = row->members; *members;)
            symbol_map_add(a->arena, &owner->apis,
                           symbol_intern(&a->module->symbols, next_word(&members)), (void *)row);
    }
    return &owner->apis;
}

const struct api *py_find_api(struct analysis *a, struct library *owner, const struct symbol *name)
{
    return symbol_map_get(owner->rows.count ? py_apis_of(a, owner) : &owner->apis, name);
}

/* Only a name that a row or the policy could care for is worth making. */
static struct library *make_member(struct analysis *a, struct library *owner, struct symbol *name)
{
    char dotted[MAX_NAME + 2];
    char *end = owner == a->root ? dotted : stpcpy(stpcpy(dotted, owner->name->text), ".");
    struct bytes full = {dotted, (size_t)(stpcpy(end, name->text) - dotted)};
    const struct api *api = py_find_api(a, owner, name);
    if (!api && !symbol_find(py_owners(), full)) {
        /* Any module that imports one of these offers it too, as in shutil.os.system. */
        struct bytes module = bytes_of(name->text + (*name->text == '_'));
        if (is_listed("os sys subprocess builtins", module))
            return intern_library(a, module);
        api = py_find_api(a, owner, a->any_member);
        if (!api && owner != a->root && !checker_forbids_calls(a->checker))
            return NULL;
    }
    if (strcspn(name->text, ".") < name->len)
        return NULL;
    struct library *member = intern_library(a, full);
    member->member = name->text;
    member->parent = owner;
    member->api = api;
    member->is_modeled |= api != NULL;
    return member;
}

static struct library *find_member(struct analysis *a, struct library *owner, struct symbol *name)
{
    struct library *member = symbol_map_get(&owner->members, name);
    if (member || owner->name->len + name->len > MAX_NAME)
        return member;
    member = make_member(a, owner, name);
    if (member)
        symbol_map_add(a->arena, &owner->members, name, member);
    return member;
}

static const struct value *read_attribute(struct analysis *a, struct library *member,
                                          const struct value *self)
{
    return act(a, (struct library_call){member->api, member, self, &(struct arguments){0}});
}

const struct value *py_member(struct analysis *a, struct library *owner, struct symbol *name)
{
    struct library *member = find_member(a, owner, name);
    if (member && member->api)
        return member->api->traits & API_ATTRIBUTE ? read_attribute(a, member, &py_unknown)
                                                   : &member->value;
    const struct value *special = NULL;
    if (name->text[0] == '_' && name->text[1] == '_')
        special = py_method(a, a->types[VALUE_UNKNOWN], &owner->value, name);
    return special ? special : member ? &member->value : &py_unknown;
}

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

const struct value *py_computed_member(struct analysis *a, struct library *owner,
                                       const struct value *name)
{
    struct symbol *any = py_symbol(a, "<computed>");
    const struct symbol_map *apis = py_apis_of(a, owner);
    struct bytes start = text_of(name).start;
    if (!symbol_map_get(apis, any) || !py_spend(a, apis->capacity / 4))
        return &py_unknown;
    for (uint32_t i = 0; i < apis->capacity; i++) {
        const struct symbol *member = apis->slots[i].key;
        const struct api *api = apis->slots[i].item;
        if (member && (api->traits & API_DANGEROUS) &&
            bytes_start_with((struct bytes){member->text, member->len}, start))
            return py_member(a, owner, any);
    }
    return &py_unknown;
}

const struct value *py_method(struct analysis *a, struct library *type, const struct value *self,
                              struct symbol *name)
{
    const struct api *api = py_find_api(a, type, name);
    if (!api)
        return NULL;
    struct library *member = find_member(a, type, name);
    if (api->traits & API_ATTRIBUTE)
        return read_attribute(a, member, self);
    return py_pair(a, VALUE_METHOD, &member->value, self);
}

/* Acts once for each combination of options in the arguments from `from` on. `left` counts down,
 * and when it is used up the unions that remain are taken as unknown. */
static const struct value *act_on_options(struct analysis *a, const struct library_call *call,
                                          size_t from, size_t *left)
{
    struct argument *items = call->arguments->items;
    while (from < call->arguments->count && items[from].value->kind != VALUE_UNION)
        from++;
    if (from == call->arguments->count)
        return act(a, *call);
    const struct value *choice = items[from].value;
    const struct value *result = NULL;
    bool can_split = *left >= choice->options.count && py_spend(a, 2 * choice->options.count);
    *left -= can_split ? choice->options.count : 0;
    for (size_t i = 0; i < (can_split ? choice->options.count : 1); i++) {
        items[from].value = can_split ? choice->options.items[i] : &py_unknown;
        result = py_join(a, result, act_on_options(a, call, from + 1, left));
    }
    items[from].value = choice;
    return result;
}

const struct value *py_call_library(struct analysis *a, struct library *callee,
                                    const struct value *self, const struct arguments *arguments)
{
    if (checker_forbids_calls(a->checker))
        py_emit(a, (struct event){EVENT_CALL, .what = callee->name->text});
    if (!callee->api || (callee->api->traits & API_ATTRIBUTE))
        return &py_unknown;
    struct arguments rest = *arguments;
    const struct api *owner = callee->parent ? callee->parent->api : NULL;
    if (!self && owner && (owner->traits & API_TYPE) && rest.count > 0) {
        self = rest.items++->value;
        rest.count--;
    }
    bool initializes =
        self && self->kind == VALUE_INSTANCE && callee->parent != a->types[VALUE_UNKNOWN];
    struct library_call call = {callee->api, callee, or_unknown(self), &rest};
    size_t left = MAX_COMBINATIONS;
    const struct value *result =
        callee->api->traits & API_UNIONS ? act(a, call) : act_on_options(a, &call, 0, &left);
    if (initializes)
        self->instance->library_part = result;
    return result;
}

const struct value *py_argument(const struct library_call *call, const char *where)
{
    const struct value *value = NULL;
    while (!value && *where) {
        struct bytes word = next_word(&where);
        if (isdigit((uint8_t)*word.data))
            value = py_positional(call->arguments, (size_t)(*word.data - '0'));
        else if (word.len == strlen("self") && starts_with(word.data, "self"))
            value = call->self;
        else
            value = py_keyword(call->arguments, word);
    }
    return value;
}

const struct value *py_object(struct analysis *a, const char *type, const struct value *inner)
{
    return py_pair(a, VALUE_OBJECT, &intern_library(a, bytes_of(type))->value, inner);
}

void py_emit_call(struct analysis *a, const struct library_call *call, struct event event)
{
    const char *name = call->callee->name->text;
    event.rule = call->api->rule;
    event.what = *name == '*' ? call->callee->member : name;
    if (ends_with(name, "<computed>"))
        event.what = "a function with a computed name";
    if (event.target.start.len == 0 && (call->api->traits & API_COMMON))
        a->sensitive_uses++;
    else
        py_emit(a, event);
}
