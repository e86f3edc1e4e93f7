/* Names, each kept once so that they compare by address, and maps keyed by them. */
#pragma once

#include "contract/lint/arena.h"
#include "core/base/buf.h"

struct symbol {
    union {                         /* what the name is bound to, once the front end has met it */
        struct variable *global;    /* Python: the module's variable */
        struct sh_name *shell;      /* the variable, function and program */
        struct js_binding *binding; /* the innermost */
        const struct js_api *api;   /* of a dotted name, such as fs.rm */
    };
    uint32_t hash;
    uint32_t len;
    uint32_t index;
    uint8_t keyword;    /* its kind of token, or 0 */
    bool is_shared;     /* Python: some function declares it global or nonlocal */
    bool is_ever_local; /* Python: else no frame need be searched for it */
    char text[];
};

struct symbol_slot {
    struct symbol *key;
    void *item;
};

struct symbol_map {
    struct symbol_slot *slots;
    uint32_t count;
    uint32_t capacity; /* 0, or a power of two */
};

struct symbols {
    struct arena *arena;
    struct symbol_map by_text;
    struct {
        struct symbol **items;
        size_t count;
    } by_index;
    uint64_t seed;
};

/* `capacity` is a power of two. The table grows beyond it. */
void symbols_init(struct symbols *symbols, struct arena *arena, uint32_t capacity);
struct symbol *symbol_intern(struct symbols *symbols, struct bytes text)
    __attribute__((returns_nonnull));
/* NULL if there is none. */
struct symbol *symbol_find(const struct symbols *symbols, struct bytes text);
bool symbol_is(const struct symbol *symbol, const char *text);

/* NULL if there is none. */
static inline void *symbol_map_get(const struct symbol_map *map, const struct symbol *key)
{
    if (map->count == 0)
        return NULL;
    uint32_t mask = map->capacity - 1;
    uint32_t at = key->hash & mask;
    while (map->slots[at].key && map->slots[at].key != key)
        at = (at + 1) & mask;
    return map->slots[at].item;
}

/* `key` must not be there yet. */
void symbol_map_add(struct arena *arena, struct symbol_map *map, struct symbol *key, void *item);

/* Takes the first word off a list of words with one space between them. Empty at its end. */
struct bytes next_word(const char **words);
/* Whether `word` is in such a list, which may be NULL. */
bool is_listed(const char *words, struct bytes word);
