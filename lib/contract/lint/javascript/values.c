/* Joining values, and the cells that keep them. */
#include <string.h>

#include "contract/lint/javascript/walk.h"

struct js_value js_text(const char *text)
{
    return (struct js_value){VALUE_TEXT, .text = text};
}

const char *js_text_of(struct js_value value)
{
    return value.kind == VALUE_TEXT || value.kind == VALUE_NUMBER ? value.text : HOLE;
}

/* A string is judged only by what is sure of it, and a function by what it may be. */
struct js_value js_merge(struct js_walk *walk, struct js_value one, struct js_value other)
{
    if (one.kind == VALUE_NOTHING || other.kind == VALUE_NOTHING)
        return one.kind == VALUE_NOTHING ? other : one;
    if (other.kind == VALUE_API && (one.kind != VALUE_API || js_api_of(other)))
        return other;
    if (one.kind == VALUE_API)
        return one;
    if (one.kind != other.kind)
        return JS_UNKNOWN;
    if (one.kind == VALUE_TEXT || one.kind == VALUE_NUMBER) {
        one.text = partial_merge(&walk->script, one.text, other.text);
        return one;
    }
    bool is_same =
        one.kind == VALUE_FUNCTION ? one.function == other.function : one.object == other.object;
    return is_same ? one : JS_UNKNOWN;
}

struct js_value js_add(struct js_walk *walk, struct js_value first, struct js_value second)
{
    if (first.kind != VALUE_TEXT && second.kind != VALUE_TEXT)
        return JS_UNKNOWN;
    if (first.kind == VALUE_TEXT && strlen(first.text) > PARTIAL_MAX) /* it ends in a hole */
        return first;
    return js_text(partial_add(&walk->script, js_text_of(first), js_text_of(second)));
}

struct js_value js_read(struct js_walk *walk, const struct js_cell *cell)
{
    struct js_value value = branch_is_certain(cell->set_in) ? cell->value : cell->merged;
    if (value.kind != VALUE_TEXT && value.kind != VALUE_NUMBER)
        return value;
    /* An empty string is a placeholder, which the condition of a branch is likely to test for. */
    if (!*value.text && cell->set_in != walk->script.branch)
        return js_text(HOLE);
    return walk->script.budget && script_spend(&walk->script, strlen(value.text)) ? value
                                                                                  : JS_UNKNOWN;
}

void js_write(struct js_walk *walk, struct js_cell *cell, struct js_value value)
{
    bool is_certain = !cell->is_set || walk->script.branch == cell->declared_in;
    cell->merged = is_certain ? value : js_merge(walk, cell->merged, value);
    cell->value = value;
    cell->set_in = walk->script.branch;
    cell->is_set = true;
}

void js_initialize(struct js_walk *walk, struct js_cell *cell, struct js_value value)
{
    cell->declared_in = walk->script.branch;
    js_write(walk, cell, value);
}
