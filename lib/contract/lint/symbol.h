/* Names, each kept once so that they compare by address, and tables keyed by them. */
#pragma once

#include "contract/lint/arena.h"
#include "core/base/buf.h"

struct symbol {
    struct variable *global; /* the module's variable of this name, once the analysis met it */
    uint32_t hash;
    uint32_t len;
    uint32_t index;
    uint8_t keyword;    /* its enum token_kind, or 0 */
    bool is_shared;     /* some function declares it global or nonlocal */
    bool is_ever_local; /* else no frame need be searched for it */
    char text[];
};

struct table_slot {
    struct symbol *key;
    void *item;
};

struct table {
    struct table_slot *slots;
    uint32_t count;
    uint32_t capacity; /* 0, or a power of two */
};

struct symbols {
    struct arena *arena;
    struct table by_text;
    struct {
        struct symbol **items;
        size_t count;
    } by_index;
    uint64_t seed;
};

void py_symbols_init(struct symbols *symbols, struct arena *arena);
struct symbol *py_intern(struct symbols *symbols, struct bytes text);
/* NULL if there is none. */
struct symbol *py_find_symbol(const struct symbols *symbols, struct bytes text);
bool py_symbol_is(const struct symbol *symbol, const char *text);

/* NULL if there is none. */
static inline void *table_get(const struct table *table, const struct symbol *key)
{
    if (table->count == 0)
        return NULL;
    uint32_t mask = table->capacity - 1;
    uint32_t at = key->hash & mask;
    while (table->slots[at].key && table->slots[at].key != key)
        at = (at + 1) & mask;
    return table->slots[at].item;
}

/* `key` must not be there yet. */
void py_table_add(struct arena *arena, struct table *table, struct symbol *key, void *item);

/* Takes the first word off a list of words with one space between them. Empty at its end. */
struct bytes py_next_word(const char **words);
bool py_has_word(const char *words, struct bytes word);
