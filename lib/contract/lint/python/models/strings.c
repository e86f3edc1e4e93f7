/* The methods of strings. Bytes count as strings. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/python/models/api.h"

/* All but the first two are methods of a string. */
enum action { STR, CHARACTER, FORMAT, FORMAT_MAP, JOIN, REPLACE, CASE, STRIP, SPLIT, HAS_END };

static const struct api rows[] = {
    {"builtins", "str bytes", STR, 0, API_TYPE | API_NOESCAPE, "0"},
    {"os", "fspath fsencode fsdecode", STR, 0, 0, "0"},
    {"pathlib.Path", "as_posix __str__ __fspath__", STR, 0, 0, "self"},
    {"pathlib.Path", "path", STR, 0, API_ATTRIBUTE, "self"}, /* of os.scandir's entries */
    {"str", "encode decode", STR, 0, 0, "self"},
    {"str", "value", STR, 0, API_ATTRIBUTE, "self"}, /* of an enum's member */
    {"str", "format", FORMAT},
    {"str", "format_map", FORMAT_MAP, 0, 0, "0"},
    {"str", "join", JOIN, 0, 0, "0"},
    {"str", "replace", REPLACE, 0, 0, "0", "1"},
    {"str", "lower upper", CASE},
    {"str", "strip lstrip rstrip", STRIP, 0, 0, "0"},
    {"str", "split splitlines", SPLIT, 0, 0, "0"},
    {"str", "startswith endswith", HAS_END, 0, 0, "0"},
    {"builtins", "chr", CHARACTER, 0, 0, "0"},
};

static const struct value *join(struct analysis *a, const struct value *separator,
                                const struct value *parts)
{
    if (!py_is_exact_list(parts) || !py_spend(a, parts->container->count))
        return &py_unknown_text;
    const struct value *text = &py_empty_text;
    for (size_t i = 0; i < parts->container->count; i++) {
        text = i > 0 ? py_concat(a, text, separator) : text;
        text = py_concat(a, text, parts->container->items[i].value);
    }
    return text;
}

static const struct value *split(struct analysis *a, const struct value *text, struct bytes mark,
                                 bool drops_empty)
{
    const struct value *parts = py_container(a, VALUE_LIST);
    struct bytes all = text->text.start;
    for (size_t at = 0; at <= all.len;) {
        const char *found = memmem(all.data + at, all.len - at, mark.data, mark.len);
        size_t end = found ? (size_t)(found - all.data) : all.len;
        if (!py_spend(a, 1))
            return &py_unknown;
        if (end > at || !drops_empty)
            py_append(a, parts, py_substring(a, text, at, end));
        at = end + mark.len;
    }
    return parts;
}

static const struct value *split_as_asked(struct analysis *a, const struct library_call *call)
{
    const struct value *mark = call->first;
    bool is_by_lines = strcmp(call->callee->member, "splitlines") == 0;
    if (call->arguments->count == 1 && !is_by_lines && is_whole_text(mark) && mark->text.start.len)
        return split(a, call->self, mark->text.start, false);
    if (call->arguments->count > 0 || py_text_has(call->self, "\t"))
        return NULL;
    bool has_lines = py_text_has(call->self, "\n");
    if (!is_by_lines && has_lines && py_text_has(call->self, " "))
        return NULL;
    return split(a, call->self, bytes_of(is_by_lines || has_lines ? "\n" : " "), true);
}

static const struct value *change_case(struct analysis *a, const struct library_call *call)
{
    struct bytes text = call->self->text.start;
    char *changed = arena_strndup(a->arena, text.data, text.len);
    bool is_up = *call->callee->member == 'u';
    for (size_t i = 0; i < text.len; i++)
        changed[i] = (char)(is_up ? toupper((uint8_t)changed[i]) : tolower((uint8_t)changed[i]));
    return py_text(a, (struct known_text){{changed, text.len}, true});
}

static const struct value *strip(struct analysis *a, const struct library_call *call)
{
    const struct value *given = py_argument(call, call->api->argument);
    if (given && !is_whole_text(given))
        return &py_unknown_text;
    struct bytes marks = given ? given->text.start : bytes_of(" \t\n\r\f\v");
    struct bytes text = call->self->text.start;
    size_t from = 0;
    char side = *call->callee->member;
    while (side != 'r' && from < text.len && memchr(marks.data, text.data[from], marks.len))
        from++;
    while (side != 'l' && text.len > from && memchr(marks.data, text.data[text.len - 1], marks.len))
        text.len--;
    return py_substring(a, call->self, from, text.len);
}

static const struct value *has_end(struct analysis *a, const struct library_call *call)
{
    const struct value *ends = call->first;
    struct known_text text = call->self->text;
    bool is_start = *call->callee->member == 's';
    enum truth truth = TRUTH_NO;
    if (call->arguments->count != 1 || (ends->kind == VALUE_LIST && !py_is_exact_list(ends)))
        return NULL;
    ends = ends->kind == VALUE_LIST ? py_element(a, ends) : ends;
    for (size_t i = 0; i < option_count(ends); i++) {
        struct known_text end = text_of(option_at(ends, i));
        bool fits = end.start.len <= text.start.len;
        const char *at =
            is_start || !fits ? text.start.data : text.start.data + text.start.len - end.start.len;
        if (!end.is_whole || (!text.is_whole && !(is_start && fits)))
            truth = TRUTH_MAYBE;
        else if (fits && memcmp(at, end.start.data, end.start.len) == 0)
            return &py_true;
    }
    return py_boolean(truth);
}

static const struct value *act(struct analysis *a, const struct library_call *call)
{
    const struct value *first = call->first;
    const struct value *self = call->self;
    struct arguments fields = {0};
    if (call->api->action > CHARACTER && self->kind != VALUE_TEXT)
        return NULL;
    switch ((enum action)call->api->action) {
    case STR:
        return py_concat(a, &py_empty_text, first);
    case CHARACTER:
        if (first->kind != VALUE_NUMBER || first->number <= 0 || first->number > INT8_MAX)
            return &py_unknown_text;
        return py_copy_text(a, (struct bytes){&(char){(char)first->number}, 1}, true);
    case FORMAT:
        return py_brace_format(a, self, call->arguments);
    case FORMAT_MAP:
        py_spread_keywords(a, &fields, first);
        return py_brace_format(a, self, &fields);
    case JOIN:
        return join(a, self, first);
    case HAS_END:
        return has_end(a, call);
    case REPLACE:
        if (!self->text.is_whole || call->arguments->count != 2 || !is_whole_text(first) ||
            first->text.start.len == 0)
            return &py_unknown_text;
        return join(a, call->second, split(a, self, first->text.start, false));
    case CASE:
        return self->text.is_whole ? change_case(a, call) : &py_unknown_text;
    case STRIP:
        return self->text.is_whole ? strip(a, call) : self;
    case SPLIT:
        return self->text.is_whole ? split_as_asked(a, call) : NULL;
    }
    return NULL;
}

const struct api_table py_string_apis = {rows, LEN(rows), act};
