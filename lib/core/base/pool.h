/* Memory. A pool owns everything made for one document, so typed structs hold plain pointers. */
#pragma once

#include "core/base/macros.h"

/* Ends the process with exit code 4, and its sandboxes die with it. So no allocation is NULL. */
_Noreturn void out_of_memory(void);
void *must_malloc(size_t size) __attribute__((returns_nonnull));
void *must_realloc(void *old, size_t size) __attribute__((returns_nonnull));

void free_at(void *pointer_to_pointer);
#define AUTO_FREE CLEANUP(free_at)

struct pool {
    struct pool_entry *last;
};

void pool_free(struct pool *pool);
#define AUTO_POOL CLEANUP(pool_free)

void *pool_alloc(struct pool *pool, size_t count, size_t size) __attribute__((returns_nonnull));
void *pool_adopt(struct pool *pool, void *object, void (*release)(void *object));
char *pool_strndup(struct pool *pool, const char *text, size_t len);
/* NULL stays NULL. */
char *pool_strdup(struct pool *pool, const char *text);
char *pool_printf(struct pool *pool, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns `items` with room for one more and a zeroed terminator. Capacity follows from `count`,
 * so `items` must be NULL or come from here. */
void *pool_grow(struct pool *pool, void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));

#define POOL_PUSH(pool, list, ...)                                                            \
    do {                                                                                      \
        (list)->items = pool_grow(pool, (list)->items, (list)->count, sizeof *(list)->items); \
        (list)->items[(list)->count] = __VA_ARGS__;                                           \
        (list)->count++;                                                                      \
    } while (0)
