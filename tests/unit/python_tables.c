/* Checks the Python front end's tables, in which a slip would silently lose a rule. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lint/python/api.h"

/* C lets a string fill its array and lose its NUL. */
#define IS_TERMINATED(array) ((array)[sizeof(array) - 1] == '\0')

static bool check_owner(struct analysis *a, struct library *owner, size_t *names)
{
    struct table seen = {0};
    for (size_t i = 0; i < owner->rows.count; i++) {
        const struct api *row = owner->rows.items[i];
        if (!IS_TERMINATED(row->owners) || !IS_TERMINATED(row->members) ||
            !IS_TERMINATED(row->argument) || !IS_TERMINATED(row->detail)) {
            printf("a row of %s is too long\n", owner->name->text);
            return false;
        }
        for (const char *members = row->members; *members; (*names)++) {
            struct symbol *member = py_intern(&a->module->symbols, py_next_word(&members));
            if (member->len == 0 || table_get(&seen, member)) {
                printf("%s.%s is empty, or has two rows\n", owner->name->text, member->text);
                return false;
            }
            py_table_add(a->arena, &seen, member, member);
        }
    }
    return true;
}

int main(void)
{
    CLEANUP(py_module_free) struct module module = {0};
    struct analysis a = {.module = &module, .arena = &module.arena};
    size_t names = 0;
    bool is_well = true;
    py_symbols_init(&module.symbols, &module.arena);
    py_index_apis(&a);
    for (uint32_t i = 0; i < a.libraries.capacity; i++)
        if (a.libraries.slots[i].key)
            is_well &= check_owner(&a, a.libraries.slots[i].item, &names);
    printf("%zu names\n", names);
    return is_well && names > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
