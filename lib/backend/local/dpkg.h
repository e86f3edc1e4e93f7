/* Which files of /etc are still as their package shipped them, by dpkg's and ucf's records. */
#pragma once

#include "core/base/buf.h"
#include "core/base/list.h"

#define DPKG_DIR "/var/lib/dpkg"
#define UCF_REGISTRY "/var/lib/ucf/registry"

/* Each is sorted. */
struct dpkg_records {
    struct strings conffiles;  /* "PATH MD5" */
    struct strings ucf_paths;  /* copied from a template when the package was installed */
    struct strings ucf_hashes; /* of every file of those packages, and so of the templates */
};

/* Empty where the files cannot be read. */
struct dpkg_records dpkg_read(struct pool *pool, const char *dpkg_dir, const char *ucf_registry);

/* Whether a package has anything at `path`. */
bool dpkg_knows(const struct dpkg_records *records, const char *path);
bool dpkg_shipped(const struct dpkg_records *records, const char *path, struct bytes content);
