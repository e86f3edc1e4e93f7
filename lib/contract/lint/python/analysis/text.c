/* Strings, of which the start may be all that is known. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "contract/lint/python/analysis/analysis.h"

const struct value *py_text(struct analysis *a, struct known_text text)
{
    if (text.start.len == 0)
        return text.is_whole ? &py_empty_text : &py_unknown_text;
    if (text.start.len > MAX_TEXT)
        text = (struct known_text){{text.start.data, MAX_TEXT}, false};
    return py_new(a, (struct value){VALUE_TEXT, .text = text});
}

const struct value *py_literal(struct analysis *a, const char *text)
{
    return py_text(a, (struct known_text){bytes_of(text), true});
}

const struct value *py_copy_text(struct analysis *a, struct bytes text, bool is_whole)
{
    if (!py_spend_on_text(a, text.len))
        return &py_unknown_text;
    text.data = arena_strndup(a->arena, text.data, text.len);
    return py_text(a, (struct known_text){text, is_whole});
}

const struct value *py_substring(struct analysis *a, const struct value *text, size_t from,
                                 size_t to)
{
    return py_text(a, (struct known_text){{text->text.start.data + from, to - from}, true});
}

bool py_text_starts(const struct value *value, const char *prefix)
{
    return bytes_start_with(text_of(value).start, bytes_of(prefix));
}

bool py_text_has(const struct value *value, const char *part)
{
    struct bytes start = text_of(value).start;
    return memmem(start.data, start.len, part, strlen(part));
}

static const struct value *as_string(struct analysis *a, const struct value *value)
{
    if (value->kind == VALUE_TEXT)
        return value;
    if (value->kind != VALUE_NUMBER)
        return py_text(a, text_of(value));
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value->number);
    return py_copy_text(a, bytes_of(digits), true);
}

const struct value *py_concat(struct analysis *a, const struct value *left,
                              const struct value *right)
{
    if (left->kind == VALUE_UNION || right->kind == VALUE_UNION)
        return py_combine(a, py_concat, left, right);
    left = as_string(a, left);
    if (!left->text.is_whole)
        return left;
    right = as_string(a, right);
    struct bytes head = left->text.start;
    struct bytes tail = right->text.start;
    size_t len = head.len + tail.len;
    if (head.len == 0)
        return right;
    if (tail.len == 0)
        return right->text.is_whole ? left : py_text(a, (struct known_text){head, false});
    if (!py_spend(a, 1) || !py_spend_on_text(a, len))
        return &py_unknown_text;
    char *text = arena_alloc(a->arena, len);
    memcpy(mempcpy(text, head.data, head.len), tail.data, tail.len);
    return py_text(a, (struct known_text){{text, len}, right->text.is_whole});
}

/* A format being filled in. */
struct formatter {
    const struct value *format;
    const struct value *done;
    size_t at;
    size_t position; /* of the next argument */
};

/* Copies the text before the next of `marks`, and steps over that. False if there is none, or if
 * nothing more can be known. */
static bool copy_to_field(struct analysis *a, struct formatter *f, const char *marks)
{
    struct bytes text = f->format->text.start;
    size_t from = f->at;
    if (!is_whole_text(option_at(f->done, 0)) && option_count(f->done) == 1)
        return false;
    while (f->at < text.len && text.data[f->at] != marks[0] && text.data[f->at] != marks[1])
        f->at++;
    f->done = py_concat(a, f->done, py_substring(a, f->format, from, f->at));
    if (++f->at < text.len && py_spend(a, 1))
        return true;
    if (f->at <= text.len || !f->format->text.is_whole)
        f->done = py_concat(a, f->done, &py_unknown_text);
    return false;
}

/* The text up to `close`, which is stepped over. */
static const struct value *take_until(struct analysis *a, struct formatter *f, char close)
{
    struct bytes text = f->format->text.start;
    const char *end = memchr(text.data + f->at, close, text.len - f->at);
    size_t from = f->at;
    f->at = end ? (size_t)(end - text.data) + 1 : text.len;
    return end ? py_substring(a, f->format, from, f->at - 1) : &py_unknown_text;
}

static const struct value *percent_field(struct analysis *a, struct formatter *f,
                                         const struct value *operand)
{
    struct bytes text = f->format->text.start;
    const struct value *value = operand;
    if (text.data[f->at] == '%') {
        f->at++;
        return py_literal(a, "%");
    }
    if (text.data[f->at] == '(') {
        f->at++;
        value = py_item(a, operand, take_until(a, f, ')'));
    } else if (operand->kind == VALUE_LIST) {
        value = py_item(a, operand, py_number(a, (int64_t)f->position++));
    }
    bool is_plain = f->at < text.len && (text.data[f->at] == 's' || text.data[f->at] == 'd');
    f->at += is_plain;
    return is_plain ? value : NULL;
}

const struct value *py_percent_format(struct analysis *a, const struct value *left,
                                      const struct value *right)
{
    struct formatter f = {left, &py_empty_text};
    while (copy_to_field(a, &f, "%%"))
        f.done = py_concat(a, f.done, or_unknown(percent_field(a, &f, right)));
    return f.done;
}

static const struct value *brace_field(struct analysis *a, struct formatter *f,
                                       const struct arguments *arguments)
{
    const char *text = f->format->text.start.data;
    if (text[f->at] == text[f->at - 1]) {
        f->at++;
        return py_substring(a, f->format, f->at - 1, f->at);
    }
    struct known_text name = take_until(a, f, '}')->text;
    if (name.start.len == 0)
        return name.is_whole ? py_positional(arguments, f->position++) : NULL;
    if (name.start.len == 1 && isdigit((uint8_t)*name.start.data))
        return py_positional(arguments, (size_t)(*name.start.data - '0'));
    return py_keyword(arguments, name.start);
}

const struct value *py_brace_format(struct analysis *a, const struct value *format,
                                    const struct arguments *arguments)
{
    struct formatter f = {format, &py_empty_text};
    while (copy_to_field(a, &f, "{}"))
        f.done = py_concat(a, f.done, or_unknown(brace_field(a, &f, arguments)));
    return f.done;
}
