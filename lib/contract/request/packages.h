/* The entries of a request's `install`. None can be taken for an option, a URL or a path. */
#pragma once

#include "contract/request/request.h"

enum { PACKAGES_MAX = 256 };

struct package {
    enum ecosystem ecosystem;
    const char *name;    /* for Python, in its normal form */
    const char *extras;  /* "[a,b]", or "" */
    const char *version; /* "==1.2" for Python, "^1.2" for npm, or "" */
};

struct package_list {
    struct package *items;
    size_t count;
};

MUST_USE bool packages_parse(struct pool *pool, const struct request *request,
                             const struct runtime *runtime, struct package_list *out,
                             struct error *err);
/* Fails unless the policy's mirrors allow each. Adds those mirrors to `capabilities`. */
MUST_USE bool packages_admit(struct pool *pool, const struct policy *policy,
                             const struct package_list *packages, struct strings *capabilities,
                             struct error *err);

const char *python_normal_form(struct pool *pool, const char *name);
bool mirror_allows(struct pool *pool, const struct mirror *mirror, const char *name);

/* The directory of the workspace that holds an ecosystem's packages, and nothing else. */
extern const char *const package_dirs[ECOSYSTEM_COUNT];
