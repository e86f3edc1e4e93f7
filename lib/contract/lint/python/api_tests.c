/* What tests do to make a call harmless: mock it, or expect it to fail. */
#include "contract/lint/python/api.h"

enum action {
    PATCH,        /* makes a patcher of a dotted name */
    PATCH_OBJECT, /* of an object and the name `detail` */
    PATCH_MULTIPLE,
    PATCH_LIBRARY, /* of all in the module `detail` */
    SETATTR,       /* takes either form, and acts at once */
    START,
    ENTER_ARGUMENT,
    STOP,
    STOP_ALL,
    DECORATE,
    RAISES, /* `argument` is a function to call, if there is one */
    FIXTURE,
};

#define PATCHER "mock.patcher"
#define FIXTURE_MAKER "pytest.fixture_maker"

/* clang-format off */
static const struct api rows[] = {
    {"unittest.mock mock *", "patch", PATCH, 0, API_UNSPLIT, "0 target"},
    {"unittest.mock.patch mock.patch *", "object", PATCH_OBJECT, 0, API_UNSPLIT, "0 target",
     "1 attribute"},
    {"unittest.mock.patch mock.patch *", "multiple", PATCH_MULTIPLE, 0, API_UNSPLIT, "0 target"},
    {"unittest.mock.patch mock.patch *", "stopall", STOP_ALL},
    {"responses requests_mock", "activate RequestsMock Mocker mock", PATCH_LIBRARY, 0, API_UNSPLIT,
     "0", "requests"},
    {"respx", "mock", PATCH_LIBRARY, 0, API_UNSPLIT, "0", "httpx"},
    {"*", "setattr", SETATTR, 0, API_UNSPLIT, "0 target", "1 name"},
    {"*", "undo", STOP_ALL},
    {"*", "enter_context enterContext enterClassContext", ENTER_ARGUMENT, 0, API_UNSPLIT, "0"},
    {PATCHER, "start __enter__", START},
    {PATCHER, "stop", STOP},
    {PATCHER, "__call__", DECORATE, 0, API_UNSPLIT, "0"},
    {"pytest *", "raises assertRaises", RAISES, 0, API_UNSPLIT, "1"},
    {"*", "assertRaisesRegex", RAISES, 0, API_UNSPLIT, "2"},
    {"pytest pytest_asyncio", "fixture", FIXTURE, 0, API_UNSPLIT, "0"},
    {FIXTURE_MAKER, "__call__", FIXTURE, 0, API_UNSPLIT, "0"},
};
/* clang-format on */

/* A patcher holds a list of dotted names. */
static void add_name(struct analysis *a, const struct value *names, const struct value *owner,
                     const struct value *member)
{
    if (owner->kind == VALUE_OBJECT)
        owner = owner->outer;
    if (owner->kind == VALUE_LIBRARY)
        owner = py_literal(a, owner->library->name->text);
    else if (owner->kind == VALUE_UNKNOWN && member)
        owner = py_literal(a, MOCK_OWNER_UNKNOWN);
    if (owner->kind == VALUE_TEXT)
        py_append(a, names,
                  member ? py_concat(a, py_concat(a, owner, py_literal(a, ".")), member) : owner);
}

static const struct value *patched_names(struct analysis *a, const struct library_call *call)
{
    const struct value *names = py_container(a, VALUE_LIST);
    const struct value *subject = py_subject(call);
    const enum action action = call->api->action;
    if (py_argument(call, "wraps")) /* the real one still runs */
        return names;
    if (action == PATCH_LIBRARY)
        add_name(a, names, py_literal(a, call->api->detail), NULL);
    else if (action == PATCH || (action == SETATTR && subject->kind == VALUE_TEXT))
        add_name(a, names, subject, NULL);
    else if (action != PATCH_MULTIPLE)
        add_name(a, names, subject, or_unknown(py_argument(call, call->api->detail)));
    for (size_t i = 0; action == PATCH_MULTIPLE && i < call->arguments->count; i++)
        if (call->arguments->items[i].keyword)
            add_name(a, names, subject, py_literal(a, call->arguments->items[i].keyword->text));
    return names;
}

static void add_all(struct analysis *a, const struct mock **mocks, const struct value *names,
                    bool is_stopped)
{
    for (size_t i = 0; names->kind == VALUE_LIST && i < names->container->count; i++) {
        const struct value *name = names->container->items[i].value;
        /* Any object may have a `patch`, such as a router or an HTTP client. */
        if (is_whole_text(name) && !py_text_has(name, "/"))
            py_add_mock(a, mocks, name->text.start, is_stopped);
    }
}

static const struct value *decorate(struct analysis *a, const struct value *names,
                                    const struct value *subject)
{
    if (subject->kind == VALUE_FUNCTION)
        add_all(a, &subject->function->mocks, names, false);
    else if (subject->kind == VALUE_CLASS)
        add_all(a, &subject->own_class->mocks, names, false);
    return subject;
}

/* unittest's patcher waits to be started. pytest-mock's, a method of `mocker`, acts at once. */
static const struct value *patch(struct analysis *a, const struct library_call *call)
{
    const struct value *names = patched_names(a, call);
    const enum value_kind given = py_subject(call)->kind;
    if (call->api->action == PATCH_LIBRARY && (given == VALUE_FUNCTION || given == VALUE_CLASS))
        return decorate(a, names, py_subject(call));
    if (call->callee->parent != a->types[VALUE_UNKNOWN])
        return py_object(a, PATCHER, names);
    add_all(a, &a->mocks, names, false);
    return NULL;
}

static const struct value *raises(struct analysis *a, const struct library_call *call)
{
    const struct value *names = py_container(a, VALUE_LIST);
    py_append(a, names, py_literal(a, EXPECTED_TO_FAIL));
    const struct value *function = py_argument(call, call->api->argument);
    if (!function)
        return py_object(a, PATCHER, names);
    const size_t skipped = MIN((size_t)(*call->api->argument - '0') + 1, call->arguments->count);
    struct arguments rest = *call->arguments;
    rest.items += skipped;
    rest.count -= skipped;
    const struct mock *outer = a->mocks;
    add_all(a, &a->mocks, names, false);
    py_call(a, function, &rest);
    a->mocks = outer;
    return NULL;
}

static const struct value *fixture(struct analysis *a, const struct library_call *call)
{
    const struct value *subject = py_subject(call);
    const struct value *autouse = py_argument(call, "autouse");
    if (subject->kind != VALUE_FUNCTION)
        return py_object(a, FIXTURE_MAKER, autouse ? autouse : &py_false);
    subject->function->fixture =
        py_truth(py_inner(call)) == TRUTH_YES ? FIXTURE_AUTOUSE : FIXTURE_BY_NAME;
    return subject;
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct value *subject = py_subject(call);
    switch ((enum action)call->api->action) {
    case PATCH:
    case PATCH_OBJECT:
    case PATCH_MULTIPLE:
    case PATCH_LIBRARY:
    case SETATTR:
        return patch(a, call);
    case START:
    case STOP:
        add_all(a, &a->mocks, py_inner(call), call->api->action == STOP);
        return &py_none;
    case ENTER_ARGUMENT:
        if (subject->kind == VALUE_OBJECT && symbol_is(subject->outer->library->name, PATCHER))
            add_all(a, &a->mocks, subject->inner, false);
        return subject;
    case STOP_ALL:
        a->mocks = NULL;
        return NULL;
    case DECORATE:
        return decorate(a, py_inner(call), subject);
    case RAISES:
        return raises(a, call);
    case FIXTURE:
        return fixture(a, call);
    }
    return NULL;
}

const struct api_table py_test_apis = {rows, LEN(rows), act};
