/* Sizes, durations, CPU rates and counts, as people write and read them. */
#pragma once

#include "core/base/error.h"

enum unit { UNIT_COUNT, UNIT_BYTES, UNIT_MILLISECONDS, UNIT_MILLICPUS };

/* What a number without a unit means. A field carries its unit in its name; a flag does not. */
enum notation {
    AS_FIELD, /* the unit itself */
    AS_FLAG,  /* bytes, or whole CPUs; a duration needs its unit */
};

struct range {
    enum unit unit;
    int64_t min;
    int64_t max;
};

MUST_USE bool quantity_parse(const char *text, const struct range *range, enum notation notation,
                             int64_t *value, struct error *err);
MUST_USE bool quantity_check(int64_t value, const struct range *range, struct error *err);

struct quantity_text {
    char text[32];
};

/* Exact: it parses back to the same value. */
struct quantity_text quantity_format(int64_t value, enum unit unit);
/* Rounded, for a measured size. */
struct quantity_text size_format_rounded(int64_t bytes);
