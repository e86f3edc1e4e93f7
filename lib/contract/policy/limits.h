/* The limits of an execution: one table for requests, flags, policies and contracts. */
#pragma once

#include "core/json/node.h"

enum limit {
    LIMIT_WALL_CLOCK,
    LIMIT_START_TIMEOUT,
    LIMIT_CPU_TIME,
    LIMIT_CPU_RATE,
    LIMIT_MEMORY,
    LIMIT_PIDS,
    LIMIT_OPEN_FILES,
    LIMIT_WORKSPACE_BYTES,
    LIMIT_WORKSPACE_FILES,
    LIMIT_OUTPUT,
    LIMIT_COUNT,
};

struct limits {
    int64_t of[LIMIT_COUNT]; /* 0: not set */
};

struct limit_spec {
    const char *field;
    const char *flag;
    const char *value_name;
    const char *help;
    struct range range; /* what can be enforced at all; a policy's ceilings lie within it */
    bool is_optional;   /* a contract may leave it unset */
};

extern const struct limit_spec limit_specs[LIMIT_COUNT];

struct quantity_text limit_format(const struct limits *limits, enum limit limit);

/* Names the field where `object` has a flag's name in its place. */
MUST_USE bool limits_check_names(const struct node *object, struct error *err);
/* One that is not set becomes null. */
void limits_put(json_t *object, const struct limits *limits);
