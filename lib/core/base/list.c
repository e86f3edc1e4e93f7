#include "core/base/list.h"

#include <stdlib.h>
#include <string.h>

struct strings pairs_as_variables(struct pool *pool, const struct pairs *list)
{
    struct strings variables = {0};
    for (size_t i = 0; i < list->count; i++)
        strings_add(pool, &variables,
                    pool_printf(pool, "%s=%s", list->items[i].name, list->items[i].value));
    return variables;
}

int name_index(const char *const names[], size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && strcmp(names[i], name) == 0)
            return (int)i;
    return -1;
}

bool strings_have(const struct strings *list, const char *text)
{
    return name_index(list->items, list->count, text) >= 0;
}

void strings_add(struct pool *pool, struct strings *list, const char *text)
{
    POOL_PUSH(pool, list, text);
}

void strings_add_once(struct pool *pool, struct strings *list, const char *text)
{
    if (!strings_have(list, text))
        strings_add(pool, list, text);
}

void strings_add_all(struct pool *pool, struct strings *list, const struct strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        strings_add(pool, list, more->items[i]);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(struct strings *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_strings);
}

bool sorted_strings_have(const struct strings *sorted, const char *text)
{
    return sorted->count > 0 &&
           bsearch(&text, sorted->items, sorted->count, sizeof text, compare_strings);
}

const char *pairs_get(const struct pairs *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, name) == 0)
            return list->items[i].value;
    return NULL;
}

void pairs_set(struct pool *pool, struct pairs *list, const char *name, const char *value)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].name, name) == 0) {
            list->items[i].value = value;
            return;
        }
    }
    POOL_PUSH(pool, list, (struct pair){name, value});
}

void pairs_set_all(struct pool *pool, struct pairs *list, const struct pairs *more)
{
    for (size_t i = 0; i < more->count; i++)
        pairs_set(pool, list, more->items[i].name, more->items[i].value);
}
