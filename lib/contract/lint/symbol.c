#include "contract/lint/symbol.h"

#include <string.h>

enum { FIRST_SLOTS = 8 };

static void insert(struct symbol_map *map, struct symbol_slot slot)
{
    uint32_t mask = map->capacity - 1;
    uint32_t at = slot.key->hash & mask;
    while (map->slots[at].key)
        at = (at + 1) & mask;
    map->slots[at] = slot;
}

static void resize(struct arena *arena, struct symbol_map *map, uint32_t capacity)
{
    struct symbol_map old = *map;
    map->slots = arena_alloc(arena, capacity * sizeof *map->slots);
    map->capacity = capacity;
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            insert(map, old.slots[i]);
}

void symbol_map_add(struct arena *arena, struct symbol_map *map, struct symbol *key, void *item)
{
    if (4 * map->count >= 3 * map->capacity)
        resize(arena, map, MAX(2 * map->capacity, FIRST_SLOTS));
    insert(map, (struct symbol_slot){key, item});
    map->count++;
}

void symbols_init(struct symbols *symbols, struct arena *arena, uint32_t capacity)
{
    /* The stack's address is random, so a file cannot be written to make its names collide. */
    *symbols = (struct symbols){.arena = arena, .seed = (uintptr_t)__builtin_frame_address(0)};
    resize(arena, &symbols->by_text, capacity);
}

static uint64_t mix(uint64_t hash, uint32_t part)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return ((hash << 23 | hash >> 41) ^ part) * golden_ratio;
}

static uint32_t hash_text(uint64_t seed, struct bytes text)
{
    uint64_t hash = seed;
    size_t at = 0;
    for (uint32_t word; at + sizeof word <= text.len; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        hash = mix(hash, word);
    }
    while (at < text.len)
        hash = mix(hash, (uint8_t)text.data[at++]);
    return (uint32_t)(hash >> 32);
}

static inline struct symbol *find(const struct symbol_map *map, struct bytes text, uint32_t hash)
{
    uint32_t mask = map->capacity - 1;
    struct symbol *symbol;
    for (uint32_t at = hash & mask; (symbol = map->slots[at].key); at = (at + 1) & mask)
        if (symbol->hash == hash && symbol->len == text.len &&
            memcmp(symbol->text, text.data, text.len) == 0)
            return symbol;
    return NULL;
}

struct symbol *symbol_find(const struct symbols *symbols, struct bytes text)
{
    return find(&symbols->by_text, text, hash_text(symbols->seed, text));
}

struct symbol *symbol_intern(struct symbols *symbols, struct bytes text)
{
    struct symbol_map *map = &symbols->by_text;
    uint32_t hash = hash_text(symbols->seed, text);
    struct symbol *symbol = find(map, text, hash);
    if (symbol)
        return symbol;
    symbol = arena_alloc(symbols->arena, sizeof *symbol + text.len + 1);
    symbol->hash = hash;
    symbol->len = (uint32_t)text.len;
    symbol->index = map->count;
    memcpy(symbol->text, text.data, text.len);
    symbol_map_add(symbols->arena, map, symbol, symbol);
    ARENA_PUSH(symbols->arena, &symbols->by_index, symbol);
    return symbol;
}

bool symbol_is(const struct symbol *symbol, const char *text)
{
    return symbol->text[0] == text[0] && strcmp(symbol->text, text) == 0;
}

struct bytes next_word(const char **words)
{
    const char *end = *words;
    while (*end && *end != ' ')
        end++;
    struct bytes word = {*words, (size_t)(end - *words)};
    *words = *end ? end + 1 : end;
    return word;
}

bool is_listed(const char *words, struct bytes word)
{
    if (!words || word.len == 0)
        return false;
    for (const char *at = words; (at = strchr(at, *word.data)); at++)
        if ((at == words || at[-1] == ' ') && strncmp(at, word.data, word.len) == 0 &&
            (at[word.len] == ' ' || !at[word.len]))
            return !memchr(word.data, ' ', word.len);
    return false;
}
