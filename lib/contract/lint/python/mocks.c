/* Which mocks are in force where, and whether one covers a call. */
#include <string.h>

#include "contract/lint/python/api.h"
#include "core/base/text.h"

enum { MAX_MOCKS = 64, MAX_MOCK_NAME = 200 };

void py_add_mock(struct analysis *a, const struct mock **mocks, struct bytes name, bool is_stopped)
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
        py_add_mock(a, mocks, bytes_of(more->name), more->is_stopped);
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

const char *py_excuse(struct analysis *a, const struct event *event, bool has_target)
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
    return expects_failure && has_target ? "a test expects it to fail, so it is left to the sandbox"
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
    const struct values *lineage = function->owner ? &function->owner->own_class->lineage : &none;
    const enum test_role role = py_test_role(function);
    if (role != TEST_NONE)
        py_add_mocks(a, &a->mocks, a->autouse_mocks);
    for (size_t i = 0; role == TEST_CASE && i < lineage->count; i++)
        py_add_mocks(a, &a->mocks, lineage->items[i]->own_class->mocks);
    for (const struct ast *at = function->node->first->first; role != TEST_NONE && at;
         at = at->next) {
        if (at->kind == AST_PARAMETER)
            py_add_mocks(a, &a->mocks, symbol_map_get(&a->fixture_mocks, at->name));
        if (at->kind == AST_PARAMETER && symbol_is(at->name, "requests_mock"))
            py_add_mock(a, &a->mocks, bytes_of("requests"), false);
    }
    py_add_mocks(a, &a->mocks, function->mocks);
}

void py_keep_mocks(struct analysis *a, const struct function *set_up, const struct mock *mocks)
{
    struct symbol *name = set_up->node->scope->name;
    if (!mocks || !name)
        return;
    if (set_up->fixture != FIXTURE_BY_NAME)
        py_add_mocks(a, set_up->owner ? &set_up->owner->own_class->mocks : &a->autouse_mocks,
                     mocks);
    else if (!symbol_map_get(&a->fixture_mocks, name))
        symbol_map_add(a->arena, &a->fixture_mocks, name, (void *)mocks);
}
