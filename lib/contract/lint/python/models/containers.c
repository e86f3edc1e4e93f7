/* What makes, changes and reads lists and dicts. */
#include "contract/lint/python/models/api.h"

enum action {
    COPY,
    REORDERED,
    REVERSED,
    ELEMENT,
    ENUMERATE,
    ZIP,
    ANY,
    APPEND,
    INSERT,
    EXTEND,
    REMOVE_OR_SORT,
    MAKE_DICT,
    UPDATE,
    GET,
    SET_DEFAULT,
    KEYS,
    VALUES,
    ITEMS,
};

/* clang-format off */
static const struct api rows[] = {
    {"builtins", "list tuple set frozenset iter", COPY, 0, 0, "0"},
    {"collections", "deque", COPY, 0, 0, "0"},
    {"list", "copy", COPY, 0, 0, "self"},
    {"builtins", "sorted", REORDERED, 0, 0, "0"},
    {"builtins", "filter", REORDERED, 0, 0, "1"},
    {"random itertools", "sample choices cycle islice", REORDERED, 0, 0, "0"},
    {"builtins", "reversed", REVERSED, 0, 0, "0"},
    {"builtins", "next", ELEMENT, 0, 0, "0"},
    {"random", "choice", ELEMENT, 0, 0, "0"},
    {"builtins", "enumerate", ENUMERATE, 0, 0, "0"},
    {"builtins", "zip", ZIP},
    {"builtins", "any", ANY, 0, 0, "0"},
    {"list", "append add", APPEND, 0, API_UNIONS, "0"},
    {"list", "insert appendleft", INSERT, 0, API_UNIONS, "1 0"},
    {"list", "extend update", EXTEND, 0, API_UNIONS, "0"},
    {"list", "pop popleft remove discard sort reverse clear", REMOVE_OR_SORT, 0, API_UNIONS},
    {"builtins", "dict", MAKE_DICT, 0, API_UNIONS, "0"},
    {"collections", "OrderedDict", MAKE_DICT, 0, API_UNIONS, "0"},
    {"dict", "copy", MAKE_DICT, 0, API_UNIONS, "self"},
    {"dict", "update", UPDATE, 0, API_UNIONS, "0"},
    {"dict", "get pop __getitem__", GET, 0, 0, "0", "1"},
    {"dict", "setdefault", SET_DEFAULT, 0, API_UNIONS, "0", "1"},
    {"dict", "keys", KEYS},
    {"dict", "values", VALUES},
    {"dict", "items", ITEMS},
};
/* clang-format on */

static const struct value *reversed(struct analysis *a, const struct value *list)
{
    if (!py_is_exact_list(list) || !py_spend(a, list->container->count))
        return py_list_of(a, py_element(a, list));
    const struct value *result = py_container(a, VALUE_LIST);
    for (size_t i = list->container->count; i-- > 0;)
        py_append(a, result, list->container->items[i].value);
    return result;
}

/* NULL stands for the counter of enumerate. */
static const struct value *zip(struct analysis *a, const struct argument *lists, size_t count)
{
    size_t len = SIZE_MAX;
    bool is_exact = true;
    for (size_t i = 0; i < count; i++) {
        if (lists[i].value && py_is_exact_list(lists[i].value))
            len = MIN(len, lists[i].value->container->count);
        else
            is_exact &= !lists[i].value;
    }
    is_exact = is_exact && count > 0 && py_spend(a, 2 * len * count);
    const struct value *result = py_container(a, VALUE_LIST);
    for (size_t at = 0; at < (is_exact ? len : 1); at++) {
        const struct value *tuple = py_container(a, VALUE_LIST);
        for (const struct argument *list = lists; list < lists + count; list++)
            py_append(a, tuple,
                      is_exact && list->value ? list->value->container->items[at].value
                                              : py_element(a, or_unknown(list->value)));
        py_append(a, result, tuple);
    }
    result->container->is_exact = is_exact;
    return result;
}

static const struct value *any(struct analysis *a, const struct value *list)
{
    if (!py_is_exact_list(list) || list->container->count == 0)
        return NULL;
    const struct value *items = py_element(a, list);
    for (size_t i = 0; i < list->container->count && py_spend(a, 1); i++)
        if (py_truth(list->container->items[i].value) == TRUTH_YES)
            return &py_true;
    return py_truth(items) == TRUTH_NO ? &py_false : NULL;
}

static void update(struct analysis *a, const struct value *dict, const struct library_call *call)
{
    const struct value *source = py_argument(call, call->api->argument);
    if (source && dict->kind == VALUE_DICT)
        py_extend(a, dict, source);
    for (size_t i = 0; i < call->arguments->count; i++) {
        const struct argument *argument = &call->arguments->items[i];
        if (argument->keyword)
            py_set_item(a, dict, py_literal(a, argument->keyword->text), argument->value);
    }
    if (call->arguments->is_open && dict->kind == VALUE_DICT)
        py_extend(a, dict, &py_unknown);
}

static const struct value *get(struct analysis *a, const struct library_call *call)
{
    const struct value *key = call->first;
    if (call->self->kind != VALUE_DICT)
        return call->self->kind == VALUE_NAMESPACE ? py_item(a, call->self, key) : &py_unknown;
    const struct value *found = py_lookup(a, call->self, key);
    const struct value *otherwise = py_argument(call, call->api->detail);
    bool is_exact = call->self->container->is_exact;
    if (found && is_whole_text(key) && is_exact)
        return found;
    /* Code that was not followed may have added the key. */
    return py_join(a, py_join(a, found, otherwise), found && is_exact ? &py_none : &py_unknown);
}

static const struct value *view(struct analysis *a, const struct value *dict, enum action action)
{
    if (dict->kind != VALUE_DICT || !py_spend(a, 2 * dict->container->count))
        return NULL;
    const struct value *list = py_container(a, VALUE_LIST);
    for (size_t i = 0; i < dict->container->count; i++) {
        const struct container_item *entry = &dict->container->items[i];
        py_append(a, list,
                  action == ITEMS  ? py_tuple_of(a, entry->key, entry->value)
                  : action == KEYS ? entry->key
                                   : entry->value);
    }
    list->container->is_exact = dict->container->is_exact;
    return list;
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct value *first = call->first;
    const struct value *result;
    const enum action action = call->api->action;
    if (action >= APPEND && action <= REMOVE_OR_SORT && call->self->kind != VALUE_LIST)
        return NULL;
    switch (action) {
    case COPY:
        result = py_container(a, VALUE_LIST);
        if (py_argument(call, call->api->argument))
            py_extend(a, result, first);
        return result;
    case REORDERED:
        return py_list_of(a, py_element(a, first));
    case REVERSED:
        return reversed(a, first);
    case ELEMENT:
        return py_join(a, py_element(a, first), py_argument(call, "1"));
    case ENUMERATE:
        return zip(a, (struct argument[]){{0}, {NULL, first}}, 2);
    case ZIP:
        return call->arguments->is_open ? NULL
                                        : zip(a, call->arguments->items, call->arguments->count);
    case ANY:
        return any(a, first);
    case APPEND:
    case INSERT:
        py_append(a, call->self, first);
        call->self->container->is_exact &= action == APPEND;
        return &py_none;
    case EXTEND:
        py_extend(a, call->self, first);
        return &py_none;
    case REMOVE_OR_SORT:
        call->self->container->is_exact = false;
        return py_element(a, call->self);
    case MAKE_DICT:
    case UPDATE:
        result = action == UPDATE ? call->self : py_container(a, VALUE_DICT);
        update(a, result, call);
        return result;
    case GET:
        return get(a, call);
    case SET_DEFAULT:
        result = get(a, call);
        py_set_item(a, call->self, first, result);
        return result;
    case KEYS:
    case VALUES:
    case ITEMS:
        return view(a, call->self, action);
    }
    return NULL;
}

const struct api_table py_container_apis = {rows, LEN(rows), act};
