/* What calls a function that it is given, now or later. Either way the call is followed at once. */
#include "contract/lint/python/models/api.h"

enum action {
    PARTIAL,
    CALL,      /* with the arguments after the function */
    CALL_LIST, /* with the list `detail` */
    MAP,
    STAR_MAP,
    GETTER,
    GET_ATTRIBUTE,
    GET_ITEM,
    CALL_METHOD,
};

/* clang-format off */
static const struct api rows[] = {
    {"functools", "partial", PARTIAL, 0, API_UNIONS, "0"},
    {"atexit asyncio operator", "register to_thread call", CALL, 0, API_UNIONS, "0"},
    {"*", "submit call_soon callback addCleanup", CALL, 0, API_UNIONS, "0"},
    {"* weakref", "run_in_executor call_later finalize", CALL, 0, API_UNIONS, "1"},
    {"threading multiprocessing", "Thread Process", CALL_LIST, 0, API_UNIONS, "1 target", "3 args"},
    {"threading", "Timer", CALL_LIST, 0, API_UNIONS, "1 function", "2 args"},
    {"_thread", "start_new_thread", CALL_LIST, 0, API_UNIONS, "0", "1"},
    {"*", "apply_async", CALL_LIST, 0, API_UNIONS, "0 func", "1 args"},
    {"builtins *", "map imap imap_unordered map_async", MAP, 0, API_UNIONS, "0"},
    {"itertools *", "starmap", STAR_MAP, 0, API_UNIONS, "0"},
    {"operator", "attrgetter itemgetter methodcaller", GETTER},
    {"operator.attrgetter", "__call__", GET_ATTRIBUTE, 0, 0, "0"},
    {"operator.itemgetter", "__call__", GET_ITEM, 0, 0, "0"},
    {"operator.methodcaller", "__call__", CALL_METHOD, 0, 0, "0"},
};
/* clang-format on */

/* Of the first argument, with the others. */
static const struct value *partial(struct analysis *a, const struct arguments *arguments)
{
    const struct value *function = or_unknown(py_positional(arguments, 0));
    struct arguments *rest = ARENA_NEW(a->arena, struct arguments);
    py_add_arguments(a, rest, arguments, 1);
    return py_new(a, (struct value){VALUE_PARTIAL, .outer = function, .arguments = rest});
}

static const struct value *map(struct analysis *a, const struct library_call *call)
{
    struct arguments arguments = {0};
    const struct value *iterable;
    for (size_t i = 1; (iterable = py_positional(call->arguments, i)); i++) {
        if (call->api->action == STAR_MAP)
            py_spread(a, &arguments, py_element(a, iterable));
        else
            py_add_argument(a, &arguments, NULL, py_element(a, iterable));
    }
    /* Such as a column's map, whose own items are the arguments. */
    arguments.is_open |= arguments.count == 0;
    const struct value *result = py_call(a, call->first, &arguments);
    return result == &py_unknown ? NULL : py_list_of(a, result);
}

static const struct value *get_dotted(struct analysis *a, const struct value *owner,
                                      const struct value *name)
{
    size_t from = 0;
    if (!is_whole_text(name))
        return py_getattr(a, owner, name);
    for (size_t at = 0; at <= name->text.start.len && py_spend(a, 1); at++) {
        if (at == name->text.start.len || name->text.start.data[at] == '.') {
            owner = py_getattr(a, owner, py_substring(a, name, from, at));
            from = at + 1;
        }
    }
    return owner;
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct mock *mocks = a->mocks;
    const struct value *kept = call->inner; /* a getter keeps its arguments as a partial does */
    const struct value *value;
    struct arguments arguments = {0};
    if (!py_check_depth(a) || !py_spend(a, call->arguments->count))
        return NULL;
    switch (call->api->action) {
    case PARTIAL:
        return partial(a, call->arguments);
    case CALL:
        py_add_arguments(a, &arguments, call->arguments, *call->api->argument == '0' ? 1 : 2);
        value = py_call(a, call->first, &arguments);
        a->mocks = mocks; /* one that a clean-up stops is in force until then */
        return value;
    case CALL_LIST:
        if ((value = py_argument(call, call->api->detail)))
            py_spread(a, &arguments, value);
        if ((value = py_argument(call, "kwargs kwds")))
            py_spread_keywords(a, &arguments, value);
        py_call(a, call->first, &arguments);
        return NULL;
    case MAP:
    case STAR_MAP:
        return map(a, call);
    case GETTER:
        return py_object(a, call->callee->name->text, partial(a, call->arguments));
    case CALL_METHOD:
        if (kept->kind != VALUE_PARTIAL)
            return NULL;
        return py_call(a, py_getattr(a, call->first, kept->outer), kept->arguments);
    default:
        if (kept->kind != VALUE_PARTIAL || kept->arguments->count > 0)
            return NULL;
        return (call->api->action == GET_ITEM ? py_item : get_dotted)(a, call->first, kept->outer);
    }
}

const struct api_table py_callback_apis = {rows, LEN(rows), act};
