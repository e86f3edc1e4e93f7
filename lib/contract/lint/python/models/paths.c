/* What builds paths. */
#include <string.h>

#include "contract/lint/python/models/api.h"
#include "contract/lint/target.h"

enum action {
    JOIN,
    ABSOLUTE,
    NORMAL,
    EXPAND_USER,
    EXPAND_VARIABLES,
    DIRNAME,
    BASENAME,
    PARENTS,
    WITH_NAME,
    WITH_SUFFIX,
    WITHOUT_SUFFIX,
    SPLIT,
    HOME,
    GET_CWD,
    SET_CWD,
    CHILDREN,
    MATCHES,
    WALK,
    IS_BENEATH,
};

/* clang-format off */
static const struct api rows[] = {
    {"os.path", "join", JOIN},
    {"pathlib", "Path", JOIN, 0, API_TYPE | API_PATH},
    {"pathlib.Path", "joinpath", JOIN, 0, API_PATH, "self"},
    {"os.path", "abspath realpath", ABSOLUTE, 0, 0, "0 path"},
    {"pathlib.Path", "resolve absolute", ABSOLUTE, 0, API_PATH, "self"},
    {"os.path", "normpath", NORMAL, 0, 0, "0 path"},
    {"os.path", "expanduser", EXPAND_USER, 0, 0, "0 path"},
    {"pathlib.Path", "expanduser", EXPAND_USER, 0, API_PATH, "self"},
    {"os.path", "expandvars", EXPAND_VARIABLES, 0, 0, "0 path"},
    {"str", "substitute safe_substitute", EXPAND_VARIABLES, 0, 0, "self"}, /* of a Template */
    {"os.path", "dirname", DIRNAME, 0, 0, "0 p"},
    {"pathlib.Path", "parent", DIRNAME, 0, API_ATTRIBUTE | API_PATH, "self"},
    {"os.path", "basename", BASENAME, 0, 0, "0 p"},
    {"pathlib.Path", "name", BASENAME, 0, API_ATTRIBUTE, "self"},
    {"pathlib.Path", "parents", PARENTS, 0, API_ATTRIBUTE, "self"},
    {"pathlib.Path", "with_name with_stem", WITH_NAME, 0, API_PATH, "self", "0"},
    {"pathlib.Path", "with_suffix", WITH_SUFFIX, 0, API_PATH, "self", "0"},
    {"os.path", "splitext", WITHOUT_SUFFIX, 0, 0, "0 p"},
    {"os.path", "split", SPLIT, 0, 0, "0 p"},
    {"pathlib.Path", "home", HOME, 0, API_PATH},
    {"os", "getcwd", GET_CWD},
    {"pathlib.Path", "cwd", GET_CWD, 0, API_PATH},
    {"os contextlib", "chdir fchdir", SET_CWD, 0, API_UNIONS, "0 path"},
    {"pathlib.Path", "iterdir glob rglob", CHILDREN, 0, API_PATH, "self"},
    {"os", "scandir", CHILDREN, 0, API_PATH, "0 path"},
    {"glob", "glob iglob", MATCHES, 0, 0, "0 pathname"},
    {"os", "walk", WALK, 0, 0, "0 top"},
    {"pathlib.Path", "walk", WALK, 0, API_PATH, "self"},
    {"pathlib.Path", "is_relative_to", IS_BENEATH, 0, 0, "self", "0"},
};
/* clang-format on */

const struct value *py_join_path(struct analysis *a, const struct value *left,
                                 const struct value *right)
{
    if (left->kind == VALUE_UNION || right->kind == VALUE_UNION)
        return py_combine(a, py_join_path, left, right);
    struct known_text start = text_of(left);
    if (py_text_starts(right, "/") || (start.is_whole && start.start.len == 0))
        return py_text(a, text_of(right));
    if (start.start.len > 0 && start.start.data[start.start.len - 1] != '/')
        left = py_concat(a, left, py_literal(a, "/"));
    return py_concat(a, left, right);
}

static const struct value *to_path(struct analysis *a, const struct value *text,
                                   const struct value *unused)
{
    (void)unused;
    struct known_text path = text_of(text);
    while (path.is_whole && path.start.len > 1 && path.start.data[path.start.len - 1] == '/')
        path.start.len--;
    return py_new(a, (struct value){VALUE_PATH, .text = path});
}

const struct value *py_as_path(struct analysis *a, const struct value *text)
{
    return py_combine(a, to_path, text, &py_none);
}

static const struct value *after(struct analysis *a, const struct value *text, size_t len)
{
    struct known_text rest = text->text;
    rest.start = (struct bytes){rest.start.data + len, rest.start.len - len};
    return py_text(a, rest);
}

const struct value *py_expand_user(struct analysis *a, const struct value *path)
{
    if (!py_text_starts(path, "~"))
        return path;
    bool is_own = path->text.start.len == 1 || py_text_starts(path, "~/");
    const char *home = is_own ? JAIL_HOME : py_text_starts(path, "~root") ? "/" : "/home/";
    return py_concat(a, py_literal(a, home), after(a, path, 1));
}

static const struct value *cut_at(struct analysis *a, const struct value *text, const char *marks)
{
    struct known_text known = text_of(text);
    for (size_t i = 0; i < known.start.len; i++)
        if (strchr(marks, known.start.data[i]))
            return py_text(a, (struct known_text){{known.start.data, i}, false});
    return py_text(a, known);
}

/* How far a relative path rises above the directory that it starts in. */
static size_t levels_climbed(struct bytes path)
{
    size_t climbed = 0;
    size_t depth = 0;
    for (size_t at = 0, len; at < path.len; at += len + 1) {
        const char *slash = memchr(path.data + at, '/', path.len - at);
        len = slash ? (size_t)(slash - path.data) - at : path.len - at;
        bool is_dots = len <= 2 && memcmp(path.data + at, "..", len) == 0;
        if (!is_dots)
            depth++;
        else if (len == 2 && depth > 0)
            depth--;
        else if (len == 2)
            climbed++;
    }
    return climbed;
}

static const struct value *normal(struct analysis *a, const struct value *path,
                                  const struct value *unused)
{
    (void)unused;
    bool is_absolute = py_text_starts(path, "/");
    if (!is_absolute && !py_text_has(path, ".."))
        return path;
    AUTO_BUF struct buf resolved = {0};
    path_add_resolved(&resolved, path->text);
    const struct value *rest =
        py_copy_text(a, resolved.len ? buf_bytes(&resolved) : bytes_of("/"), path->text.is_whole);
    if (is_absolute || rest == &py_unknown_text)
        return rest;
    rest = after(a, rest, 1);
    for (size_t left = levels_climbed(path->text.start); left > 0; left--)
        rest = py_concat(a, py_literal(a, "../"), rest);
    return rest;
}

size_t py_basename_offset(const struct value *path)
{
    struct bytes text = text_of(path).start;
    const char *slash = memrchr(text.data, '/', text.len);
    return slash ? (size_t)(slash - text.data) + 1 : 0;
}

/* The directory of "/etc/" and something more is "/etc" or one beneath it. */
static const struct value *dirname_of(struct analysis *a, const struct value *path)
{
    size_t at = py_basename_offset(path);
    if (is_whole_text(path))
        return py_substring(a, path, 0, at > 1 ? at - 1 : at);
    return py_text(a, (struct known_text){{text_of(path).start.data, at}, false});
}

static const struct value *basename_of(struct analysis *a, const struct value *path)
{
    return is_whole_text(path) ? after(a, path, py_basename_offset(path)) : &py_unknown_text;
}

static const struct value *parents_of(struct analysis *a, const struct value *path)
{
    const size_t most = 16;
    const struct value *parents = py_container(a, VALUE_LIST);
    while (is_whole_text(path) && path->text.start.len > (size_t)py_text_starts(path, "/") &&
           parents->container->count < most && py_spend(a, 4)) {
        path = dirname_of(a, path);
        py_append(a, parents, py_as_path(a, path));
    }
    return parents;
}

static const struct value *without_suffix(struct analysis *a, const struct value *path)
{
    if (!is_whole_text(path))
        return dirname_of(a, path);
    struct bytes text = path->text.start;
    const char *dot = memrchr(text.data, '.', text.len);
    bool has_suffix = dot && (size_t)(dot - text.data) > py_basename_offset(path);
    return py_substring(a, path, 0, has_suffix ? (size_t)(dot - text.data) : text.len);
}

static const struct value *build_path(struct analysis *a, const struct library_call *call)
{
    const struct value *path = call->first;
    switch (call->api->action) {
    case JOIN:
        path = *call->api->argument ? path : &py_empty_text;
        for (size_t i = 0; i < call->arguments->count; i++)
            path = py_join_path(a, path, call->arguments->items[i].value);
        return call->arguments->is_open ? py_join_path(a, path, &py_unknown) : path;
    case ABSOLUTE:
        if (text_of(path).start.len == 0 && !is_whole_text(path))
            return &py_unknown_text;
        return py_combine(a, normal, py_join_path(a, a->cwd.value, path), &py_none);
    case NORMAL:
        return normal(a, path, NULL);
    case EXPAND_USER:
        return py_expand_user(a, path);
    case EXPAND_VARIABLES:
        if (py_text_starts(path, "$HOME/"))
            return py_concat(a, py_literal(a, JAIL_HOME), after(a, path, strlen("$HOME")));
        return cut_at(a, path, "$");
    case DIRNAME:
        return dirname_of(a, path);
    case BASENAME:
        return basename_of(a, path);
    case WITH_NAME:
        return py_join_path(a, dirname_of(a, path), call->second);
    case WITH_SUFFIX:
        return py_concat(a, without_suffix(a, path), call->second);
    case HOME:
        return py_literal(a, JAIL_HOME);
    case CHILDREN:
    case WALK:
        if (is_whole_text(path) && path->text.start.len == 0)
            path = py_literal(a, ".");
        return py_join_path(a, path, &py_unknown);
    default:
        return a->cwd.value;
    }
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct value *path = call->first;
    switch (call->api->action) {
    case PARENTS:
        return parents_of(a, path);
    case WITHOUT_SUFFIX:
        return py_tuple_of(a, without_suffix(a, path), &py_unknown_text);
    case SPLIT:
        return py_tuple_of(a, dirname_of(a, path), basename_of(a, path));
    case SET_CWD:
        a->sensitive_uses++;
        py_set(a, &a->cwd,
               is_text(option_at(path, 0)) ? py_join_path(a, a->cwd.value, path) : &py_unknown);
        return NULL;
    case MATCHES:
        return py_argument(call, "root_dir") ? NULL : py_list_of(a, cut_at(a, path, "*?["));
    case IS_BENEATH:
        if (!is_whole_text(path) || !is_whole_text(call->second))
            return NULL;
        path = py_join_path(a, path, &py_empty_text);
        return py_boolean(bytes_start_with(
            text_of(path).start, text_of(py_join_path(a, call->second, &py_empty_text)).start));
    default:
        break;
    }
    path = build_path(a, call);
    if (call->api->traits & API_PATH)
        path = py_as_path(a, path);
    if (call->api->action == WALK) {
        path = py_tuple_of(a, path, &py_unknown);
        py_append(a, path, &py_unknown);
    }
    return call->api->action == WALK || call->api->action == CHILDREN ? py_list_of(a, path) : path;
}

const struct api_table py_path_apis = {rows, LEN(rows), act};
