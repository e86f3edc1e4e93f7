#include <string.h>

#include "contract/lint/python/models/api.h"

const struct value py_unknown = {VALUE_UNKNOWN};
const struct value py_none = {VALUE_NONE};
const struct value py_false = {VALUE_NUMBER, .number = 0};
const struct value py_true = {VALUE_NUMBER, .number = 1};
const struct value py_unknown_text = {VALUE_TEXT, .text = {{"", 0}, false}};
const struct value py_empty_text = {VALUE_TEXT, .text = {{"", 0}, true}};

const struct value *py_new(struct analysis *a, struct value value)
{
    struct value *copy = ARENA_NEW(a->arena, struct value);
    *copy = value;
    return copy;
}

const struct value *py_number(struct analysis *a, int64_t number)
{
    bool is_small = (uint64_t)number < LEN(a->small_numbers);
    if (is_small && a->small_numbers[number])
        return a->small_numbers[number];
    const struct value *value = py_new(a, (struct value){VALUE_NUMBER, .number = number});
    if (is_small)
        a->small_numbers[number] = value;
    return value;
}

const struct value *py_pair(struct analysis *a, enum value_kind kind, const struct value *outer,
                            const struct value *inner)
{
    return py_new(a, (struct value){kind, .outer = outer, .inner = inner});
}

static bool is_same(const struct value *left, const struct value *right)
{
    if (left == right || left->kind != right->kind)
        return left == right;
    if (is_text(left))
        return left->text.is_whole == right->text.is_whole &&
               bytes_equal(left->text.start, right->text.start);
    if (left->kind == VALUE_OBJECT || left->kind == VALUE_METHOD)
        return left->outer == right->outer && left->inner == right->inner;
    return left->kind == VALUE_NUMBER && left->number == right->number;
}

/* No rule cares for a number or None, so the unknown stands for them too. */
bool py_subsumes(const struct value *value, const struct value *option)
{
    const bool is_scalar = option->kind == VALUE_NONE || option->kind == VALUE_NUMBER;
    for (size_t i = 0; i < option_count(value); i++)
        if (is_same(option_at(value, i), option) ||
            (is_scalar && option_at(value, i) == &py_unknown))
            return true;
    return false;
}

static const struct value *add_options(struct analysis *a, const struct value *left,
                                       const struct value *right)
{
    size_t most = MIN(option_count(left) + option_count(right), MAX_OPTIONS);
    struct values options = {arena_alloc(a->arena, most * sizeof(struct value *))};
    for (; options.count < option_count(left); options.count++)
        options.items[options.count] = option_at(left, options.count);
    for (size_t i = 0; i < option_count(right); i++) {
        const struct value *option = option_at(right, i);
        if (py_subsumes(left, option))
            continue;
        if (options.count < MAX_OPTIONS - 1) {
            options.items[options.count++] = option;
            continue;
        }
        py_escape(a, option);
        options.count = MAX_OPTIONS;
        options.items[MAX_OPTIONS - 1] = &py_unknown;
    }
    return py_new(a, (struct value){VALUE_UNION, .options = options});
}

const struct value *py_join(struct analysis *a, const struct value *left, const struct value *right)
{
    if (!left || !right || left == right)
        return left ? left : right;
    if (right->kind != VALUE_UNION && py_subsumes(left, right))
        return left;
    if (left->kind != VALUE_UNION && py_subsumes(right, left))
        return right;
    if (py_spend(a, option_count(left) * option_count(right) / 4 + 1))
        return add_options(a, left, right);
    if (left->kind == VALUE_UNION || right->kind == VALUE_UNION)
        return &py_unknown;
    py_escape(a, left);
    py_escape(a, right);
    return left->kind == VALUE_LIBRARY ? left : right->kind == VALUE_LIBRARY ? right : &py_unknown;
}

bool py_is_relevant(const struct value *value)
{
    for (size_t i = 0; i < option_count(value); i++) {
        const struct value *option = option_at(value, i);
        if (option->kind == VALUE_LIBRARY
                ? option->library->is_modeled
                : option->kind == VALUE_PATH || option->kind > VALUE_LIBRARY)
            return true;
    }
    return false;
}

const struct value *py_combine(struct analysis *a, binary_function *function,
                               const struct value *left, const struct value *right)
{
    if (left->kind != VALUE_UNION && right->kind != VALUE_UNION)
        return or_unknown(function(a, left, right));
    const struct value *result = NULL;
    for (size_t i = 0; i < option_count(left); i++) {
        for (size_t j = 0; j < option_count(right); j++) {
            if (!py_spend(a, 1))
                return &py_unknown;
            result = py_join(a, result, function(a, option_at(left, i), option_at(right, j)));
        }
    }
    return or_unknown(result);
}

enum truth py_truth(const struct value *value)
{
    switch (value->kind) {
    case VALUE_NONE:
        return TRUTH_NO;
    case VALUE_NUMBER:
        return value->number != 0;
    case VALUE_TEXT:
        return value->text.start.len ? TRUTH_YES : value->text.is_whole ? TRUTH_NO : TRUTH_MAYBE;
    case VALUE_PATH:
    case VALUE_FUNCTION:
        return TRUTH_YES;
    case VALUE_UNION:
        for (size_t i = 1; i < value->options.count; i++)
            if (py_truth(value->options.items[i]) != py_truth(value->options.items[0]))
                return TRUTH_MAYBE;
        return py_truth(value->options.items[0]);
    default:
        return TRUTH_MAYBE;
    }
}

enum truth py_equals(const struct value *left, const struct value *right)
{
    const struct value *other = left->kind == VALUE_NONE ? right : left;
    if (left->kind == VALUE_NONE || right->kind == VALUE_NONE) {
        bool is_open = other->kind == VALUE_UNKNOWN || other->kind >= VALUE_LIBRARY;
        return is_open ? TRUTH_MAYBE : other->kind == VALUE_NONE;
    }
    if (left->kind == VALUE_NUMBER && right->kind == VALUE_NUMBER)
        return left->number == right->number;
    if (left->kind != VALUE_TEXT || right->kind != VALUE_TEXT)
        return TRUTH_MAYBE;
    struct bytes one = left->text.start;
    struct bytes two = right->text.start;
    if (memcmp(one.data, two.data, MIN(one.len, two.len)) != 0)
        return TRUTH_NO;
    return left->text.is_whole && right->text.is_whole ? one.len == two.len : TRUTH_MAYBE;
}

const struct value *py_boolean(enum truth truth)
{
    return truth == TRUTH_MAYBE ? &py_unknown : truth == TRUTH_YES ? &py_true : &py_false;
}
