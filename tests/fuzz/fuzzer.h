/* What every fuzzer shares. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/json/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

__attribute__((constructor)) static void start(void)
{
    doc_init();
}

static inline void require(bool holds, const char *promise)
{
    if (holds)
        return;
    fprintf(stderr, "broken: %s\n", promise);
    abort();
}

/* Each link costs time, so small parsers share a fuzzer. An input's first byte chooses one. */
struct target {
    char letter;
    void (*try)(struct pool *pool, struct bytes input); /* a NUL follows the input */
};

static inline int try_target(const struct target targets[], size_t count, const uint8_t *data,
                             size_t len)
{
    AUTO_POOL struct pool pool = {0};
    for (size_t i = 0; len > 0 && i < count; i++)
        if (targets[i].letter == (char)*data)
            targets[i].try(
                &pool,
                (struct bytes){pool_strndup(&pool, (const char *)data + 1, len - 1), len - 1});
    return 0;
}

/* The next line, without its end. */
static inline const char *take_line(struct pool *pool, struct bytes *rest)
{
    const char *end = memchr(rest->data, '\n', rest->len);
    const char *line = pool_strndup(pool, rest->data, end ? (size_t)(end - rest->data) : rest->len);
    const size_t used = end ? (size_t)(end - rest->data) + 1 : rest->len;
    *rest = (struct bytes){rest->data + used, rest->len - used};
    return line;
}

static inline bool is_same_bytes(struct bytes a, struct bytes b)
{
    return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}
