/* What the name of a file says about it, in a directory where a program must still work. */
#pragma once

#include "backend/local/workdir/search.h"

/* The part of a tree that a directory is in. */
enum zone {
    ZONE_PROJECT,
    ZONE_DEPENDENCIES, /* installed packages, with their own test keys and CA bundles */
    ZONE_GIT_TOP,
    ZONE_GIT_LOGS,
    ZONE_GIT_OBJECTS,
    ZONE_GIT_PACKS,
    ZONE_GIT_OTHER,
    ZONE_NOT_SEARCHED, /* loose objects, which have no names of their own */
};

struct name_rules {
    struct ignore_rules secrets;
    struct ignore_rules likely;
    struct ignore_rules keys;
    struct ignore_rules settings;
};

struct name_rules name_rules_make(struct pool *pool);
/* 0 if there is nothing to it. `zone` is that of its directory. */
enum finding_kind name_judge(const struct name_rules *rules, enum zone zone, const char *path,
                             bool is_dir);
enum zone zone_of_directory(enum zone parent, const char *name);
/* Whether git makes one of this name at the top of its own directory. */
bool is_gits_directory(const char *name);
bool is_gits_file(const char *name);
