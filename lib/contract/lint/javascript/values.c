/* Values: strings, objects and arrays, and the cells that keep them. */
#include <stdlib.h>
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

enum { PROTOTYPES_MAX = 4 };

struct js_value js_new_object(struct js_walk *walk)
{
    script_spend_if_repeating(&walk->script, sizeof(struct js_object));
    return (struct js_value){VALUE_OBJECT,
                             .object = ARENA_NEW(&walk->script.arena, struct js_object)};
}

struct js_value js_new_array(struct js_walk *walk)
{
    struct js_value array = js_new_object(walk);
    array.object->is_array = true;
    return array;
}

bool js_is_array(struct js_value value)
{
    return value.kind == VALUE_OBJECT && value.object->is_array;
}

const struct symbol *js_key(struct js_walk *walk, struct js_value value)
{
    const char *text = js_text_of(value);
    return partial_is_whole(text) ? symbol_intern(&walk->script.symbols, bytes_of(text)) : NULL;
}

static struct js_property *find(const struct js_object *object, const struct symbol *key)
{
    struct js_property *property = object->first;
    while (property && property->key != key)
        property = property->next;
    return property;
}

static void append(struct js_walk *walk, struct js_object *object, const struct symbol *key,
                   struct js_value value)
{
    object->is_open |= object->count == JS_PROPERTIES_MAX;
    if (object->count == JS_PROPERTIES_MAX || (object->is_array && object->is_open))
        return;
    struct js_property *property = ARENA_NEW(&walk->script.arena, struct js_property);
    script_spend_if_repeating(&walk->script, sizeof *property);
    property->key = key;
    js_initialize(walk, &property->cell, value);
    *(object->last ? &object->last->next : &object->first) = property;
    object->last = property;
    object->count++;
}

size_t js_element_count(struct js_value array)
{
    return js_is_array(array) ? array.object->count + array.object->is_open : 1;
}

struct js_value js_element(struct js_walk *walk, struct js_value array, size_t index)
{
    if (!js_is_array(array))
        return JS_UNKNOWN;
    if (index >= array.object->count)
        return array.object->is_open ? JS_UNKNOWN : JS_UNDEFINED;
    const struct js_property *element = array.object->first;
    while (index-- > 0)
        element = element->next;
    return js_read(walk, &element->cell);
}

static struct js_value get_property(struct js_walk *walk, const struct js_object *object,
                                    const struct symbol *key)
{
    bool is_open = false;
    for (int i = 0; object && i < PROTOTYPES_MAX; i++, object = object->prototype) {
        const struct js_property *property = find(object, key);
        if (property)
            return js_read(walk, &property->cell);
        is_open |= object->is_open;
    }
    return is_open || object ? JS_UNKNOWN : JS_UNDEFINED;
}

struct js_value js_get(struct js_walk *walk, struct js_value owner, const struct symbol *key)
{
    /* Whatever the constructor of a thing is, it is a function, and a function's is Function. */
    if (key && strcmp(key->text, "constructor") == 0) {
        bool is_function = owner.kind == VALUE_FUNCTION || js_api_of(owner) ||
                           (owner.kind == VALUE_API &&
                            is_listed("Object Function.prototype", bytes_of(owner.api->text)));
        return js_api_named(walk, is_function ? "Function" : "Object");
    }
    if (owner.kind == VALUE_API)
        return js_api_member(walk, owner, key ? key->text : "*");
    if (!key)
        return JS_UNKNOWN;
    if (owner.kind == VALUE_TEXT)
        return js_url_part(walk, owner.text, key->text);
    if (js_is_array(owner) && !key->text[strspn(key->text, "0123456789")])
        return js_element(walk, owner, strtoul(key->text, NULL, 10));
    if (owner.kind != VALUE_OBJECT || owner.object->is_array)
        return JS_UNKNOWN;
    return get_property(walk, owner.object, key);
}

const struct js_cell *js_own(struct js_walk *walk, struct js_value owner, const char *name)
{
    const struct js_property *property =
        owner.kind == VALUE_OBJECT ? find(owner.object, js_key(walk, js_text(name))) : NULL;
    return property ? &property->cell : NULL;
}

/* Any property may have been added or replaced. */
static void forget_values(struct js_walk *walk, struct js_object *object)
{
    for (struct js_property *old = object->first; old && !object->is_array; old = old->next)
        js_write(walk, &old->cell, js_merge(walk, old->cell.value, JS_UNKNOWN));
    object->is_open = true;
}

void js_put(struct js_walk *walk, struct js_value owner, const struct symbol *key,
            struct js_value value)
{
    if (owner.kind != VALUE_OBJECT)
        return;
    struct js_object *object = owner.object;
    if (object->is_array) {
        *object = (struct js_object){.is_array = true, .is_open = true};
        return;
    }
    struct js_property *property = key ? find(object, key) : NULL;
    if (property)
        js_write(walk, &property->cell, value);
    else if (key)
        append(walk, object, key, value);
    else
        forget_values(walk, object);
}

void js_push(struct js_walk *walk, struct js_value array, struct js_value value)
{
    append(walk, array.object, NULL, value);
}

void js_spread(struct js_walk *walk, struct js_value target, struct js_value source, size_t skipped)
{
    if (target.kind != VALUE_OBJECT || source.kind == VALUE_NOTHING)
        return;
    if (source.kind != VALUE_OBJECT || source.object->is_array != target.object->is_array ||
        !script_spend(&walk->script, source.object->count * sizeof(struct js_property))) {
        forget_values(walk, target.object);
        return;
    }
    const struct js_property *property = source.object->first;
    for (size_t i = 0, count = source.object->count; i < count; i++, property = property->next) {
        if (property->key)
            js_put(walk, target, property->key, js_read(walk, &property->cell));
        else if (i >= skipped)
            js_push(walk, target, js_read(walk, &property->cell));
    }
    target.object->is_open |= source.object->is_open;
}
