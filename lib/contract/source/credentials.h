/* The names under which a directory of data holds credentials, in the syntax of gitignore(5). */
#pragma once

#include "contract/source/ignore.h"

struct credential_rules {
    struct ignore_rules certain;
    struct ignore_rules likely; /* also the names of data and of test fixtures */
};

struct credential_rules credential_rules_new(struct pool *pool);
