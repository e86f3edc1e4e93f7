#include "contract/lint/arena.h"

#include <stdlib.h>
#include <string.h>

/* The first block is small, or malloc would return it to the kernel after every short file. Large
 * ones are few. Zeroing a little at a time touches only the pages that are used. */
enum { FIRST_BLOCK = 32 * KIB, LARGEST_BLOCK = 16 * MIB, ZEROED_AT_ONCE = 4 * KIB };

void arena_free(struct arena *arena)
{
    pool_free(&arena->blocks);
}

void arena_extend(struct arena *arena, size_t size)
{
    size = MAX(size, ZEROED_AT_ONCE);
    if (!arena->free || size > arena->untouched) {
        arena->block_size = MIN(MAX(4 * arena->block_size, FIRST_BLOCK), LARGEST_BLOCK);
        arena->untouched = MAX(size, arena->block_size);
        arena->free = pool_adopt(&arena->blocks, must_malloc(arena->untouched), free);
        arena->left = 0;
    }
    memset(arena->free + arena->left, 0, size);
    arena->left += size;
    arena->untouched -= size;
}

char *arena_strndup(struct arena *arena, const char *text, size_t len)
{
    char *copy = arena_alloc(arena, len + 1);
    return len ? memcpy(copy, text, len) : copy;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    const size_t first_capacity = 4;
    if (count == 0)
        return arena_alloc(arena, first_capacity * size);
    if (count < first_capacity || (count & (count - 1)) != 0)
        return items;
    return memcpy(arena_alloc(arena, 2 * count * size), items, count * size);
}
