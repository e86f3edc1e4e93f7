/* The policy's `lint` section. */
#include "contract/policy/reader.h"
#include "core/base/text.h"

static bool read_names(const struct reader *reader, const struct node *node, struct strings *out)
{
    if (!read_strings(node, reader->pool, out, reader->err))
        return false;
    for (size_t i = 0; i < out->count; i++)
        if (!is_word(out->items[i], "_.-+/@$") || ends_with(out->items[i], "."))
            return fail_at(node, reader->err, REASON_BAD_INPUT,
                           "expected a name such as pickle.loads, but found \"%.80s\"",
                           out->items[i]);
    return true;
}

static bool read_severities(const struct node *node, struct lint_policy *lint, struct error *err)
{
    if (!read_object(node, NAMES(class_names), err))
        return false;
    for (size_t i = 0; i < CLASS_COUNT; i++)
        if (!read_choice(FIELD(node, class_names[i]), NAMES(severity_names), &lint->severities[i],
                         err))
            return false;
    return true;
}

static bool read_waivable(const struct reader *reader, const struct node *node,
                          struct lint_policy *lint)
{
    lint->lists_waivable = node->value != NULL;
    if (!read_strings(node, reader->pool, &lint->waivable, reader->err))
        return false;
    for (size_t i = 0; i < lint->waivable.count; i++)
        if (!choice_parse(lint->waivable.items[i], NAMES(class_names), &(unsigned){0}, reader->err))
            return fail_in_node(node, reader->err);
    return true;
}

bool read_lint(const struct reader *reader, const struct node *node)
{
    static const char *const fields[] = {"forbidden_calls", "forbidden_modules", "severity",
                                         "waivable"};
    struct lint_policy *lint = &reader->policy->lint;
    struct node waivable = get_blank_as(node, "waivable", json_array);
    return read_object(node, NAMES(fields), reader->err) &&
           read_names(reader, FIELD(node, "forbidden_calls"), &lint->forbidden_calls) &&
           read_names(reader, FIELD(node, "forbidden_modules"), &lint->forbidden_modules) &&
           read_severities(FIELD(node, "severity"), lint, reader->err) &&
           read_waivable(reader, &waivable, lint);
}
