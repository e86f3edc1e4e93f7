/* Checks the Python front end's tables, in which a slip would silently lose a rule. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contract/lint/python/models/api.h"

/* C lets a string fill its array and lose its NUL. */
#define IS_TERMINATED(array) ((array)[sizeof(array) - 1] == '\0')

static bool check_owner(struct symbols *members, const struct symbol *owner, size_t *names)
{
    struct apis rows = py_rows_of(bytes_of(owner->text));
    struct symbol_map seen = {0};
    for (size_t i = 0; i < rows.count; i++) {
        const struct api *row = rows.items[i];
        if (!IS_TERMINATED(row->owners) || !IS_TERMINATED(row->members) ||
            !IS_TERMINATED(row->argument) || !IS_TERMINATED(row->detail)) {
            printf("a row of %s is too long\n", owner->text);
            return false;
        }
        for (const char *words = row->members; *words; (*names)++) {
            struct symbol *member = symbol_intern(members, next_word(&words));
            if (member->len == 0 || symbol_map_get(&seen, member)) {
                printf("%s.%s is empty, or has two rows\n", owner->text, member->text);
                return false;
            }
            symbol_map_add(members->arena, &seen, member, member);
        }
    }
    return true;
}

int main(void)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const struct symbols *owners = py_owners();
    struct symbols members;
    size_t names = 0;
    bool is_well = true;
    symbols_init(&members, &arena, 512);
    for (size_t i = 0; i < owners->by_index.count; i++)
        is_well &= check_owner(&members, owners->by_index.items[i], &names);
    printf("%zu names\n", names);
    return is_well && names > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
