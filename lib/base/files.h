/* Files held in memory, on their way into a workspace. */
#pragma once

#include "base/buf.h"
#include "base/sha256.h"

struct file {
    const char *path; /* relative */
    struct bytes content;
    bool is_executable;
    struct sha256 sha256; /* empty until a contract is sealed or opened */
};

struct files {
    struct file *items;
    size_t count;
};

/* Bounds on the files and inputs of one request, taken together. */
#define FILES_BYTES_MAX (128 * MIB)
enum { FILES_COUNT_MAX = 50000, FILES_PATH_MAX = 1024, FILES_DEPTH_MAX = 64 };
