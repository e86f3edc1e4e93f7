/* Lists of strings and of name-value pairs, kept in a pool. */
#pragma once

#include "core/base/pool.h"

struct strings {
    const char **items; /* NULL-terminated, unless NULL itself */
    size_t count;
};

/* A fixed table of names, such as an enum's. */
struct names {
    const char *const *items;
    size_t count;
};

#define NAMES(array) ((struct names){array, LEN(array)})

struct pair {
    const char *name;
    const char *value;
};

struct pairs {
    struct pair *items;
    size_t count;
};

bool strings_have(const struct strings *list, const char *text);
void strings_add(struct pool *pool, struct strings *list, const char *text);
void strings_add_once(struct pool *pool, struct strings *list, const char *text);
void strings_add_all(struct pool *pool, struct strings *list, const struct strings *more);
void strings_sort(struct strings *list);
bool sorted_strings_have(const struct strings *sorted, const char *text);

/* Replaces the value where the name is already there. */
void pairs_set(struct pool *pool, struct pairs *list, const char *name, const char *value);
/* NULL if there is none of that name. */
const char *pairs_get(const struct pairs *list, const char *name);
void pairs_set_all(struct pool *pool, struct pairs *list, const struct pairs *more);
/* Each as NAME=VALUE. */
struct strings pairs_as_variables(struct pool *pool, const struct pairs *list);

/* The position of `name` among `names`, or -1. */
int name_index(const char *const names[], size_t count, const char *name);
