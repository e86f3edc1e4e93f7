/* What tests do to make a call harmless: mock it, or expect it to fail. Which mocks are in force
 * where, and whether one covers a call. */
#include <string.h>

#include "contract/lint/python/models/api.h"
#include "core/base/text.h"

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

#define EXPECTED_TO_FAIL "<raises>"    /* in place of a mock's name */
#define MOCK_OWNER_UNKNOWN "<unknown>" /* in place of its first parts */
#define PATCHER "mock.patcher"
#define FIXTURE_MAKER "pytest.fixture_maker"

/* clang-format off */
static const struct api rows[] = {
    {"unittest.mock mock *", "patch", PATCH, 0, API_UNIONS, "0 target"},
    {"unittest.mock.patch mock.patch *", "object", PATCH_OBJECT, 0, API_UNIONS, "0 target",
     "1 attribute"},
    {"unittest.mock.patch mock.patch *", "multiple", PATCH_MULTIPLE, 0, API_UNIONS, "0 target"},
    {"unittest.mock.patch mock.patch *", "stopall", STOP_ALL},
    {"responses requests_mock", "activate RequestsMock Mocker mock", PATCH_LIBRARY, 0, API_UNIONS,
     "0", "requests"},
    {"respx", "mock", PATCH_LIBRARY, 0, API_UNIONS, "0", "httpx"},
    {"*", "setattr", SETATTR, 0, API_UNIONS, "0 target", "1 name"},
    {"*", "undo", STOP_ALL},
    {"*", "enter_context enterContext enterClassContext", ENTER_ARGUMENT, 0, API_UNIONS, "0"},
    {PATCHER, "start __enter__", START},
    {PATCHER, "stop", STOP},
    {PATCHER, "__call__", DECORATE, 0, API_UNIONS, "0"},
    {"pytest *", "raises assertRaises", RAISES, 0, API_UNIONS, "1"},
    {"*", "assertRaisesRegex", RAISES, 0, API_UNIONS, "2"},
    {"pytest pytest_asyncio", "fixture", FIXTURE, 0, API_UNIONS, "0"},
    {FIXTURE_MAKER, "__call__", FIXTURE, 0, API_UNIONS, "0"},
};
/* clang-format on */

enum { MAX_MOCKS = 64, MAX_MOCK_NAME = 200 };

static void add_mock(struct analysis *a, const struct mock **mocks, struct bytes name,
                     bool is_stopped)
{
    const size_t count = *mocks ? (*mocks)->count : 0;
    /* Past the bound calls count as real, also those whose mock would be stopped. */
    if (count == MAX_MOCKS && is_stopped)
        *mocks = NULL;
    if (count == MAX_MOCKS || name.len > MAX_MOCK_NAME || !py_spend(a, 1))
        return;
    struct mock *mock = ARENA_NEW(a->arena, struct mock);
    *mock = (struct mock){arena_strndup(a->arena, name.data, name.len), is_stopped, false,
                          count + 1, *mocks};
    *mocks = mock;
    if (!is_stopped && strcmp(mock->name, EXPECTED_TO_FAIL) != 0)
        checker_mocks(a->checker, mock->name);
}

void py_add_mocks(struct analysis *a, const struct mock **mocks, const struct mock *more)
{
    if (!more)
        return;
    py_add_mocks(a, mocks, more->outer);
    if (!more->is_foreign)
        add_mock(a, mocks, bytes_of(more->name), more->is_stopped);
}

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static bool is_within(const char *name, const char *outer)
{
    return starts_with(name, outer) && strchr(".", name[strlen(outer)]);
}

/* A mock replaces a library's own name, as in requests.get, or the name that one of the program's
 * modules has for it, as in client.requests.get and client.urlopen. */
static bool covers(const struct analysis *a, const struct mock *mock, const char *callee)
{
    const char *name = mock->name;
    const char *dot = strchrnul(name, '.');
    if (starts_with(name, MOCK_OWNER_UNKNOWN))
        return mock->is_foreign && strcmp(last_part(name), last_part(callee)) == 0;
    if (starts_with(name, "builtins."))
        return strcmp(dot + 1, callee) == 0;
    if (starts_with(name, "requests.") && is_listed("request send", bytes_of(last_part(name))))
        return strchr(dot + 1, '.') ? is_within(callee, "requests") : is_within(callee, name);
    if (is_within(callee, name)) /* `from requests import get` keeps the real one */
        return !a->is_bare_call;
    const bool ends_alike = strcmp(last_part(name), last_part(callee)) == 0;
    /* A builtin, or a method of an object that is not known: gzip.open is neither. */
    if (!strchr(callee, '.') &&
        symbol_find(py_owners(), (struct bytes){name, (size_t)(dot - name)}))
        return ends_alike && !a->is_bare_call;
    if (a->is_bare_call && ends_alike)
        return true;
    for (; *dot; dot = strchrnul(dot + 1, '.'))
        if (is_within(callee, dot + 1))
            return true;
    return false;
}

const char *py_excuse(struct analysis *a, const struct event *event, bool is_sink)
{
    bool expects_failure = false;
    a->spent += a->mocks && a->repeats ? a->mocks->count : 0;
    for (const struct mock *mock = a->mocks; mock; mock = mock->outer) {
        if (strcmp(mock->name, EXPECTED_TO_FAIL) == 0)
            expects_failure = true;
        else if (event->what && covers(a, mock, event->what)) {
            if (mock->is_stopped)
                break;
            return "a test mocks it, so it is left to the sandbox";
        }
    }
    return expects_failure && is_sink ? "a test expects it to fail, so it is left to the sandbox"
                                      : NULL;
}

const struct mock *py_foreign_mocks(struct analysis *a)
{
    const struct strings names = checker_mocked_elsewhere(a->checker);
    const struct mock *mocks = NULL;
    for (size_t i = 0; i < MIN(names.count, MAX_MOCKS / 2); i++) {
        struct mock *mock = ARENA_NEW(a->arena, struct mock);
        *mock = (struct mock){names.items[i], false, true, i + 1, mocks};
        mocks = mock;
    }
    return mocks;
}

enum test_role py_test_role(const struct function *function)
{
    const struct symbol *name = function->node->scope->name;
    if (function->fixture ||
        (name && is_listed("setUp asyncSetUp setUpClass setUpModule setup_method setup_class "
                           "setup_function setup_module",
                           bytes_of(name->text))))
        return TEST_SET_UP;
    return function->mocks || (name && starts_with(name->text, "test")) ? TEST_CASE : TEST_NONE;
}

void py_start_mocks(struct analysis *a, const struct function *function)
{
    const struct values none = {0};
    const struct values *mro = function->owner ? &function->owner->user_class->mro : &none;
    const enum test_role role = py_test_role(function);
    if (role != TEST_NONE)
        py_add_mocks(a, &a->mocks, a->autouse_mocks);
    for (size_t i = 0; role == TEST_CASE && i < mro->count; i++)
        py_add_mocks(a, &a->mocks, mro->items[i]->user_class->mocks);
    for (const struct ast *at = function->node->first->first; role != TEST_NONE && at;
         at = at->next) {
        if (at->kind == AST_PARAMETER)
            py_add_mocks(a, &a->mocks, symbol_map_get(&a->fixture_mocks, at->name));
        if (at->kind == AST_PARAMETER && symbol_is(at->name, "requests_mock"))
            add_mock(a, &a->mocks, bytes_of("requests"), false);
    }
    py_add_mocks(a, &a->mocks, function->mocks);
}

void py_keep_mocks(struct analysis *a, const struct function *set_up, const struct mock *mocks)
{
    struct symbol *name = set_up->node->scope->name;
    if (!mocks || !name)
        return;
    if (set_up->fixture != FIXTURE_BY_NAME)
        py_add_mocks(a, set_up->owner ? &set_up->owner->user_class->mocks : &a->autouse_mocks,
                     mocks);
    else if (!symbol_map_get(&a->fixture_mocks, name))
        symbol_map_add(a->arena, &a->fixture_mocks, name, (void *)mocks);
}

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
    const struct value *first = call->first;
    const enum action action = call->api->action;
    if (py_argument(call, "wraps")) /* the real one still runs */
        return names;
    if (action == PATCH_LIBRARY)
        add_name(a, names, py_literal(a, call->api->detail), NULL);
    else if (action == PATCH || (action == SETATTR && first->kind == VALUE_TEXT))
        add_name(a, names, first, NULL);
    else if (action != PATCH_MULTIPLE)
        add_name(a, names, first, call->second);
    for (size_t i = 0; action == PATCH_MULTIPLE && i < call->arguments->count; i++)
        if (call->arguments->items[i].keyword)
            add_name(a, names, first, py_literal(a, call->arguments->items[i].keyword->text));
    return names;
}

static void add_all(struct analysis *a, const struct mock **mocks, const struct value *names,
                    bool is_stopped)
{
    for (size_t i = 0; names->kind == VALUE_LIST && i < names->container->count; i++) {
        const struct value *name = names->container->items[i].value;
        /* Any object may have a `patch`, such as a router or an HTTP client. */
        if (is_whole_text(name) && !py_text_has(name, "/"))
            add_mock(a, mocks, name->text.start, is_stopped);
    }
}

static const struct value *decorate(struct analysis *a, const struct value *names,
                                    const struct value *first)
{
    if (first->kind == VALUE_FUNCTION)
        add_all(a, &first->function->mocks, names, false);
    else if (first->kind == VALUE_CLASS)
        add_all(a, &first->user_class->mocks, names, false);
    return first;
}

/* unittest's patcher waits to be started. pytest-mock's, a method of `mocker`, acts at once. */
static const struct value *patch(struct analysis *a, const struct library_call *call)
{
    const struct value *names = patched_names(a, call);
    const enum value_kind given = call->first->kind;
    if (call->api->action == PATCH_LIBRARY && (given == VALUE_FUNCTION || given == VALUE_CLASS))
        return decorate(a, names, call->first);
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

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct value *first = call->first;
    switch ((enum action)call->api->action) {
    case PATCH:
    case PATCH_OBJECT:
    case PATCH_MULTIPLE:
    case PATCH_LIBRARY:
    case SETATTR:
        return patch(a, call);
    case START:
    case STOP:
        add_all(a, &a->mocks, call->inner, call->api->action == STOP);
        return &py_none;
    case ENTER_ARGUMENT:
        if (first->kind == VALUE_OBJECT && symbol_is(first->outer->library->name, PATCHER))
            add_all(a, &a->mocks, first->inner, false);
        return first;
    case STOP_ALL:
        a->mocks = NULL;
        return NULL;
    case DECORATE:
        return decorate(a, call->inner, first);
    case RAISES:
        return raises(a, call);
    case FIXTURE: {
        const struct value *autouse = py_argument(call, "autouse");
        if (first->kind != VALUE_FUNCTION)
            return py_object(a, FIXTURE_MAKER, autouse ? autouse : &py_false);
        first->function->fixture =
            py_truth(call->inner) == TRUTH_YES ? FIXTURE_AUTOUSE : FIXTURE_BY_NAME;
        return first;
    }
    }
    return NULL;
}

const struct api_table py_mock_apis = {rows, LEN(rows), act};
