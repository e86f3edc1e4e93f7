#include "contract/lint/symbol.h"

#include <string.h>

enum { FIRST_SYMBOLS = 512, FIRST_SLOTS = 8 };

static void place(struct table *table, struct table_slot slot)
{
    uint32_t mask = table->capacity - 1;
    uint32_t at = slot.key->hash & mask;
    while (table->slots[at].key)
        at = (at + 1) & mask;
    table->slots[at] = slot;
}

static void resize(struct arena *arena, struct table *table, uint32_t capacity)
{
    struct table old = *table;
    table->slots = arena_alloc(arena, capacity * sizeof *table->slots);
    table->capacity = capacity;
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            place(table, old.slots[i]);
}

void py_table_add(struct arena *arena, struct table *table, struct symbol *key, void *item)
{
    if (4 * table->count >= 3 * table->capacity)
        resize(arena, table, MAX(2 * table->capacity, FIRST_SLOTS));
    place(table, (struct table_slot){key, item});
    table->count++;
}

void py_symbols_init(struct symbols *symbols, struct arena *arena)
{
    /* The stack's address is random, so a file cannot be written to make its names collide. */
    *symbols = (struct symbols){.arena = arena, .seed = (uintptr_t)__builtin_frame_address(0)};
    resize(arena, &symbols->by_text, FIRST_SYMBOLS);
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

static inline struct symbol *find(const struct table *table, struct bytes text, uint32_t hash)
{
    uint32_t mask = table->capacity - 1;
    struct symbol *symbol;
    for (uint32_t at = hash & mask; (symbol = table->slots[at].key); at = (at + 1) & mask)
        if (symbol->hash == hash && symbol->len == text.len &&
            memcmp(symbol->text, text.data, text.len) == 0)
            return symbol;
    return NULL;
}

struct symbol *py_find_symbol(const struct symbols *symbols, struct bytes text)
{
    return find(&symbols->by_text, text, hash_text(symbols->seed, text));
}

struct symbol *py_intern(struct symbols *symbols, struct bytes text)
{
    struct table *table = &symbols->by_text;
    uint32_t hash = hash_text(symbols->seed, text);
    struct symbol *symbol = find(table, text, hash);
    if (symbol)
        return symbol;
    symbol = arena_alloc(symbols->arena, sizeof *symbol + text.len + 1);
    symbol->hash = hash;
    symbol->len = (uint32_t)text.len;
    symbol->index = table->count;
    memcpy(symbol->text, text.data, text.len);
    py_table_add(symbols->arena, table, symbol, symbol);
    ARENA_PUSH(symbols->arena, &symbols->by_index, symbol);
    return symbol;
}

bool py_symbol_is(const struct symbol *symbol, const char *text)
{
    return symbol->text[0] == text[0] && strcmp(symbol->text, text) == 0;
}

struct bytes py_next_word(const char **words)
{
    const char *end = *words;
    while (*end && *end != ' ')
        end++;
    struct bytes word = {*words, (size_t)(end - *words)};
    *words = *end ? end + 1 : end;
    return word;
}

bool py_has_word(const char *words, struct bytes word)
{
    while (*words) {
        struct bytes next = py_next_word(&words);
        if (next.len == word.len && memcmp(next.data, word.data, word.len) == 0)
            return true;
    }
    return false;
}
