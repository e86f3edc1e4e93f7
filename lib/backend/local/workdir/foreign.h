/* A sandbox has one uid and one gid. overlayfs cannot copy up a file that names any other, as its
 * owner, as its group or in an ACL. */
#pragma once

#include <sys/stat.h>

#include "core/base/macros.h"

struct owner {
    uid_t uid;
    gid_t gid;
};

/* The host's ids that are the sandbox's in an overlay of `top`. */
struct owner owner_of(int top);

struct owned_dir {
    struct owner owner;
    int fd;
    bool has_acl; /* only then are those of its files read */
};

struct owned_dir owned_dir_of(struct owner owner, int fd);
/* Not if the caller could not change it outside the sandbox either. */
bool is_foreign(struct owned_dir dir, const char *name, const struct stat *status);
