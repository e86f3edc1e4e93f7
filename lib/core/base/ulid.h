/* ULIDs: unique ids that sort by the time they were made. */
#pragma once

#include "core/base/error.h"

struct ulid {
    char text[27];
};

MUST_USE bool ulid_make(struct ulid *out, struct error *err);
