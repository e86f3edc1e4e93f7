/* A rule: one kind of finding. */
#pragma once

#include "core/base/lint_class.h"
#include "core/base/macros.h"

struct rule {
    const char *id; /* stable, as python.eval */
    enum lint_class class;
    const char *problem; /* follows the name of what was found: "runs a string as code" */
    const char *advice;  /* what a model should do instead: "parse it with ast.literal_eval" */
};

struct rules {
    const struct rule *items;
    size_t count;
};
