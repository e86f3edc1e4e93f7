/* The one table of what counts as sensitive: credentials by their shape, personal data, and the
 * patterns that a policy adds. */
#pragma once

#include "core/base/error.h"
#include "core/secret/shapes.h"

enum { SECRET_PATTERNS_MAX = 32 };

struct secret_pattern {
    const char *name;
    const void *code;
};

/* All zero is valid, and finds credentials. Threads may share one. */
struct secret_table {
    bool has_personal_data; /* payment card and US social security numbers */
    bool is_unseparated;    /* of the text; see secret_find */
    struct {
        struct secret_pattern *items;
        size_t count;
    } patterns;
};

/* `expression` is PCRE2's, over bytes. */
MUST_USE bool secret_table_add(struct pool *pool, struct secret_table *table, const char *name,
                               const char *expression, struct error *err);

/* Set `table` and `text`, and leave the rest zero. */
struct secret_search {
    const struct secret_table *table; /* NULL: as an empty one */
    struct bytes text;
    bool has_begun;
    struct secret ahead[2 + SECRET_PATTERNS_MAX]; /* each source's next find */
};

/* Finds come in the order of their offsets, and may overlap. Where a pattern is too costly to
 * decide, the rest of the text counts as a find. */
bool secret_search_next(struct secret_search *search, struct secret *found);

/* The kind of the first find in `text`, or NULL. */
const char *secret_first_kind(const struct secret_table *table, struct bytes text);
/* Overwrites each find in `copy`, which is as long as `text`, and returns how many there were. */
int64_t secret_mask_all(const struct secret_table *table, struct bytes text, char *copy);
