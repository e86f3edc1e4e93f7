#include "contract/lint/script/symbols.h"

#include <string.h>

/* The address of the table is random, so a source cannot be written to fill one bucket. */
static uint32_t hash_of(const struct symbols *symbols, struct bytes name)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (uintptr_t)symbols * golden_ratio;
    for (size_t i = 0; i < name.len; i++)
        hash = (hash ^ (hash >> 29) ^ (uint8_t)name.data[i]) * golden_ratio;
    return (uint32_t)(hash >> 32);
}

static void put_in_bucket(struct symbols *symbols, struct symbol *symbol)
{
    struct symbol **bucket = &symbols->buckets[symbol->hash & (symbols->bucket_count - 1)];
    symbol->next = *bucket;
    *bucket = symbol;
}

static void grow(struct script *script, struct symbols *symbols)
{
    struct symbols old = *symbols;
    symbols->bucket_count = MAX(4 * old.bucket_count, 256);
    symbols->buckets = script_alloc(script, symbols->bucket_count * sizeof(struct symbol *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct symbol *symbol = old.buckets[i], *next; symbol; symbol = next) {
            next = symbol->next;
            put_in_bucket(symbols, symbol);
        }
    }
}

struct symbol *symbol_of(struct script *script, struct symbols *symbols, struct bytes name)
{
    if (symbols->count == symbols->bucket_count)
        grow(script, symbols);
    uint32_t hash = hash_of(symbols, name);
    struct symbol *symbol = symbols->buckets[hash & (symbols->bucket_count - 1)];
    for (; symbol; symbol = symbol->next)
        if (symbol->hash == hash && strncmp(symbol->text, name.data, name.len) == 0 &&
            !symbol->text[name.len])
            return symbol;
    symbol = script_alloc(script, sizeof *symbol + name.len + 1);
    symbol->hash = hash;
    memcpy(symbol->text, name.data, name.len);
    put_in_bucket(symbols, symbol);
    symbols->count++;
    return symbol;
}

bool is_listed(const char *list, struct bytes word)
{
    if (!list || word.len == 0)
        return false;
    for (const char *at = list; (at = strchr(at, *word.data)); at++)
        if ((at == list || at[-1] == ' ') && strncmp(at, word.data, word.len) == 0 &&
            (at[word.len] == ' ' || !at[word.len]))
            return !memchr(word.data, ' ', word.len);
    return false;
}
