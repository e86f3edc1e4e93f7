#include "core/base/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/reason.h"

struct pool_entry {
    struct pool_entry *previous;
    void *object;
    void (*release)(void *object);
    max_align_t payload[];
};

void out_of_memory(void)
{
    static const char message[] = "sbx: out of memory\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_HOST);
}

void *must_realloc(void *old, size_t size)
{
    void *memory = realloc(old, MAX(size, 1));
    if (!memory)
        out_of_memory();
    return memory;
}

void *must_malloc(size_t size)
{
    return must_realloc(NULL, size);
}

void free_at(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

void pool_free(struct pool *pool)
{
    while (pool->last) {
        struct pool_entry *entry = pool->last;
        pool->last = entry->previous;
        if (entry->release)
            entry->release(entry->object);
        free(entry);
    }
}

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();
    struct pool_entry *entry = calloc(1, sizeof *entry + bytes);
    if (!entry)
        out_of_memory();
    entry->previous = pool->last;
    pool->last = entry;
    return entry->payload;
}

void *pool_adopt(struct pool *pool, void *object, void (*release)(void *object))
{
    pool_alloc(pool, 0, 0);
    pool->last->object = object;
    pool->last->release = release;
    return object;
}

char *pool_strndup(struct pool *pool, const char *text, size_t len)
{
    return memcpy(pool_alloc(pool, len + 1, 1), text, len);
}

char *pool_strdup(struct pool *pool, const char *text)
{
    return text ? pool_strndup(pool, text, strlen(text)) : NULL;
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    if (len < 0)
        out_of_memory();
    return pool_adopt(pool, text, free);
}

void *pool_grow(struct pool *pool, void *items, size_t count, size_t size)
{
    const size_t first_capacity = 8;
    bool is_full = count >= first_capacity && (count & (count - 1)) == 0;
    if (items && !is_full)
        return items;
    void *larger = pool_alloc(pool, MAX(2 * count, first_capacity) + 1, size);
    return items ? memcpy(larger, items, count * size) : larger;
}
