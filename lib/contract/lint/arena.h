/* Memory for the many small things of one file, all freed together. */
#pragma once

#include "core/base/pool.h"

struct arena {
    struct pool blocks;
    char *free;
    size_t left;      /* of the zeroed bytes at `free` */
    size_t untouched; /* the rest of the block */
    size_t block_size;
};

void arena_free(struct arena *arena);
void arena_extend(struct arena *arena, size_t size);

/* Zeroed, and aligned for a pointer or a 64-bit number. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > arena->left || !arena->free)
        arena_extend(arena, size);
    void *memory = arena->free;
    arena->free += size;
    arena->left -= size;
    return memory;
}

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* A copy with a NUL after it. */
char *arena_strndup(struct arena *arena, const char *text, size_t len);

/* Returns `items` with room for one more. Capacity follows from `count`, which may only rise. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);

#define ARENA_PUSH(arena, list, ...)                                                             \
    do {                                                                                         \
        (list)->items =                                                                          \
            arena_grow(arena, (list)->items, (list)->count, sizeof(__typeof__(*(list)->items))); \
        (list)->items[(list)->count++] = __VA_ARGS__;                                            \
    } while (0)

/* For a list on the heap that also shrinks, and so keeps its `capacity`. */
#define STACK_PUSH(stack, ...)                                                            \
    do {                                                                                  \
        if ((stack)->count == (stack)->capacity) {                                        \
            (stack)->capacity = MAX(2 * (stack)->capacity, 256);                          \
            (stack)->items = must_realloc(                                                \
                (stack)->items, (stack)->capacity * sizeof(__typeof__(*(stack)->items))); \
        }                                                                                 \
        (stack)->items[(stack)->count++] = __VA_ARGS__;                                   \
    } while (0)
