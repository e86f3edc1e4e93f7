/* The names in a script, each kept once, so that they compare by address. */
#pragma once

#include "contract/lint/script/script.h"

struct symbol {
    struct symbol *next;
    void *meaning; /* the front end's */
    uint32_t hash;
    int keyword; /* the front end's too */
    char text[];
};

struct symbols {
    struct symbol **buckets;
    size_t bucket_count;
    size_t count;
};

struct symbol *symbol_of(struct script *script, struct symbols *symbols, struct bytes name)
    __attribute__((returns_nonnull));

/* Whether `word` is one of those in `list`, which spaces separate. `list` may be NULL. */
bool is_listed(const char *list, struct bytes word);
