/* Reads a JSON object into one flat array that is used again for the next. It takes the objects
 * that doc_parse takes, if they have no NUL byte, and is faster since it allocates for no value. */
#pragma once

#include <string.h>

#include "core/json/json.h"

struct tape_value {
    struct bytes key;    /* absent in an array */
    struct bytes string; /* NUL-terminated; absent unless it is one */
    int64_t number;      /* -1 unless it is an integer from 0 to DOC_INTEGER_MAX */
    size_t size;         /* itself, and all that it holds, which follows it */
};

struct tape {
    struct tape_value *values;
    size_t count;
    size_t capacity;
    struct buf text;
    struct pool decoded; /* the strings that had escapes */
};

void tape_free(struct tape *tape);

/* NULL unless `text` is an object. The values last until the next call. */
const struct tape_value *tape_parse(struct tape *tape, struct bytes text);

/* memmem(3), to tell whether a line is worth parsing. glibc's builds a table on each call. */
const char *tape_search(struct bytes text, struct bytes wanted);

/* The member or item after `child`, or with NULL the first. `parent` may be NULL. */
static inline const struct tape_value *tape_next(const struct tape_value *parent,
                                                 const struct tape_value *child)
{
    if (!parent)
        return NULL;
    const struct tape_value *next = child ? child + child->size : parent + 1;
    return next < parent + parent->size ? next : NULL;
}

/* Inline, so that the compiler knows the key. `object` may be NULL. */
static inline __attribute__((always_inline)) const struct tape_value *
tape_get(const struct tape_value *object, const char *key)
{
    const size_t len = strlen(key);
    for (const struct tape_value *member = NULL; (member = tape_next(object, member));)
        if (member->key.len == len && member->key.data && memcmp(member->key.data, key, len) == 0)
            return member;
    return NULL;
}

static inline const char *tape_text(const struct tape_value *object, const char *key)
{
    const struct tape_value *member = tape_get(object, key);
    return member ? member->string.data : NULL;
}

static inline int64_t tape_number(const struct tape_value *object, const char *key)
{
    const struct tape_value *member = tape_get(object, key);
    return member ? member->number : -1;
}
