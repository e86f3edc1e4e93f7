/* The host names that a program without a network has looked up. Nothing here allocates. */
#pragma once

#include "core/base/buf.h"

struct lookups {
    char names[1024]; /* as many as fit, each once, in lower case and between blanks */
};

/* Notes the name in a DNS query for an address. Returns whether that added one. */
bool lookups_add(struct lookups *lookups, struct bytes query);
