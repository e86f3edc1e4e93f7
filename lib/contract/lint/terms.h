/* What code is held against: the policy and the grants, in lint's own plain terms. */
#pragma once

#include "core/base/lint_class.h"
#include "core/base/list.h"
#include "core/secret/table.h"

struct lint_grant {
    struct strings hosts; /* host, host:port or *.suffix */
    struct strings methods;
    struct strings paths; /* patterns, in which * also matches a slash */
};

struct lint_extension {
    const char *text; /* with its dot */
    enum lint_language language;
};

/* All zero is valid: no host is granted, and nothing is added to the rules. */
struct lint_terms {
    struct {
        struct lint_grant *items;
        size_t count;
    } grants;
    struct strings read_only; /* the inputs, relative to the workspace and sorted */
    struct strings forbidden_calls;
    struct strings forbidden_modules;
    const struct secret_table *secrets;
    enum severity severities[CLASS_COUNT];
    struct {
        struct lint_extension *items; /* a later one wins */
        size_t count;
    } extensions;
};
