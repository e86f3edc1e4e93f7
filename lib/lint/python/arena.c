#include "lint/python/arena.h"

#include <string.h>

enum { BLOCK_SIZE = 32 * KIB };

void py_arena_free(struct arena *arena)
{
    pool_free(&arena->blocks);
}

void py_arena_extend(struct arena *arena, size_t size)
{
    arena->left = MAX(size, BLOCK_SIZE);
    arena->free = pool_alloc(&arena->blocks, arena->left, 1);
    arena->total += arena->left;
}

char *py_arena_text(struct arena *arena, const char *text, size_t len)
{
    char *copy = arena_alloc(arena, len + 1);
    return len ? memcpy(copy, text, len) : copy;
}

void *py_arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    const size_t first_capacity = 4;
    if (count == 0)
        return arena_alloc(arena, first_capacity * size);
    if (count < first_capacity || (count & (count - 1)) != 0)
        return items;
    return memcpy(arena_alloc(arena, 2 * count * size), items, count * size);
}
