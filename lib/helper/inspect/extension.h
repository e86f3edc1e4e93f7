/* What a file's name promises, and what a desktop or a browser would do on its word. */
#pragma once

#include "core/base/macros.h"

enum handling {
    HANDLED_UNKNOWN,
    HANDLED_AS_TEXT,
    HANDLED_AS_TABLE,
    HANDLED_AS_PAGE,
    HANDLED_AS_XML,
    HANDLED_AS_DATA,
    HANDLED_BY_RUNNING,
};

struct extension {
    const char *spellings; /* each between blanks */
    enum handling handling;
    const char *types[3]; /* as in a contract; none: any */
    bool is_script;       /* so that a #! line tells nothing that the name did not */
};

const struct extension *extension_of(const char *name);
bool extension_fits(const struct extension *extension, const char *media_type);
