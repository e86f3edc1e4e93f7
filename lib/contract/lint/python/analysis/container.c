/* Lists and dicts. What a branch or a loop adds is not taken out again; the container just stops
 * being exact, and then holds whatever it may hold. */
#include "contract/lint/python/analysis/analysis.h"

enum { COMPARISONS_PER_STEP = 8 };

const struct value *py_container(struct analysis *a, enum value_kind kind)
{
    struct container *container = ARENA_NEW(a->arena, struct container);
    *container = (struct container){.owner_arm = a->arm, .is_exact = true};
    return py_new(a, (struct value){kind, .container = container});
}

const struct value *py_list_of(struct analysis *a, const struct value *element)
{
    const struct value *list = py_container(a, VALUE_LIST);
    py_append(a, list, element);
    list->container->is_exact = false;
    return list;
}

const struct value *py_tuple_of(struct analysis *a, const struct value *first,
                                const struct value *second)
{
    const struct value *tuple = py_container(a, VALUE_LIST);
    py_append(a, tuple, first);
    py_append(a, tuple, second);
    return tuple;
}

bool py_is_exact_list(const struct value *value)
{
    return value->kind == VALUE_LIST && value->container->is_exact;
}

static bool is_certain(const struct analysis *a, const struct container *container)
{
    return container->owner_arm >= a->arm;
}

static void add_entry(struct analysis *a, struct container *container, struct container_item entry)
{
    container->is_exact &= is_certain(a, container);
    if (container->count < MAX_ITEMS) {
        ARENA_PUSH(a->arena, container, entry);
        return;
    }
    struct container_item *last = &container->items[MAX_ITEMS - 1];
    last->key = entry.key ? &py_unknown : NULL;
    last->value = py_join(a, last->value, py_is_relevant(entry.value) ? entry.value : &py_unknown);
    container->is_exact = false;
}

void py_append(struct analysis *a, const struct value *list, const struct value *item)
{
    if (!a->is_unreachable || is_certain(a, list->container))
        add_entry(a, list->container, (struct container_item){NULL, item});
    else
        list->container->is_exact = false;
}

static struct container_item *find_entry(struct analysis *a, const struct value *owner,
                                         const struct value *key)
{
    struct container *container = owner->container;
    if (owner->kind == VALUE_LIST) {
        if (!container->is_exact || key->kind != VALUE_NUMBER)
            return NULL;
        uint64_t at = (uint64_t)key->number + (key->number < 0 ? container->count : 0);
        return at < container->count ? &container->items[at] : NULL;
    }
    if (!py_spend(a, container->count / COMPARISONS_PER_STEP))
        return NULL;
    for (size_t i = 0; i < container->count; i++)
        if (py_equals(container->items[i].key, key) == TRUTH_YES)
            return &container->items[i];
    return NULL;
}

static void replace(struct analysis *a, const struct container *container,
                    struct container_item *entry, const struct value *item)
{
    if (is_certain(a, container)) {
        *entry = (struct container_item){entry->key, item};
        return;
    }
    if (!entry->latest) {
        entry->latest = ARENA_NEW(a->arena, struct variable);
        *entry->latest = (struct variable){entry->value, .owner_arm = container->owner_arm};
    }
    py_set(a, entry->latest, item);
    entry->value = py_join(a, entry->value, item);
}

void py_put(struct analysis *a, const struct value *container, const struct value *key,
            const struct value *item)
{
    bool is_full = container->container->count == MAX_ITEMS && !container->container->is_exact;
    struct container_item *entry = is_full ? NULL : find_entry(a, container, key);
    if (entry) {
        replace(a, container->container, entry, item);
    } else if (container->kind == VALUE_DICT) {
        add_entry(a, container->container, (struct container_item){key, item});
    } else {
        py_append(a, container, item);
        container->container->is_exact = false;
    }
}

void py_extend(struct analysis *a, const struct value *container, const struct value *more)
{
    bool is_dict = container->kind == VALUE_DICT;
    if (more->kind != container->kind || !py_spend(a, more->container->count)) {
        const struct value *item = is_dict ? &py_unknown : py_element(a, more);
        add_entry(a, container->container,
                  (struct container_item){is_dict ? &py_unknown : NULL, item});
        container->container->is_exact = false;
        return;
    }
    const struct container added = *more->container;
    for (size_t i = 0; i < added.count; i++) {
        if (is_dict)
            py_put(a, container, added.items[i].key, added.items[i].value);
        else
            py_append(a, container, added.items[i].value);
    }
    container->container->is_exact &= added.is_exact;
}

static const struct value *element_of(struct analysis *a, const struct value *iterable,
                                      const struct value *otherwise)
{
    if ((iterable->kind != VALUE_LIST && iterable->kind != VALUE_DICT) ||
        !py_spend(a, iterable->container->count))
        return otherwise;
    const struct value *element = NULL;
    for (size_t i = 0; i < iterable->container->count; i++) {
        const struct container_item *entry = &iterable->container->items[i];
        element = py_join(a, element, entry->key ? entry->key : entry->value);
    }
    return element;
}

const struct value *py_element(struct analysis *a, const struct value *iterable)
{
    return py_combine(a, element_of, iterable, &py_unknown);
}

const struct value *py_lookup(struct analysis *a, const struct value *container,
                              const struct value *key)
{
    const struct container_item *entry = find_entry(a, container, key);
    if (entry)
        return entry->latest ? entry->latest->value : entry->value;
    if (container->kind == VALUE_LIST)
        return py_element(a, container);
    if (!py_spend(a, container->container->count))
        return &py_unknown;
    const struct value *found = NULL;
    for (size_t i = 0; i < container->container->count; i++) {
        entry = &container->container->items[i];
        if (py_equals(entry->key, key) != TRUTH_NO)
            found = py_join(a, found, entry->value);
    }
    return found;
}
