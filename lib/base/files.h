/* Files held in memory, on their way into a workspace. */
#pragma once

#include "base/buf.h"
#include "base/sha256.h"

/* A contract holds only plain files. The rest of this comes from a session. */
enum file_kind { FILE_PLAIN, FILE_FOLDER, FILE_LINK };

struct file_stamp {
    bool is_set; /* if not, the mode is the usual one and the time is now */
    unsigned mode;
    int64_t modified_ns;
};

struct file {
    const char *path;     /* relative */
    struct bytes content; /* of a link, its text, with a NUL after it */
    bool is_executable;
    struct sha256 sha256; /* empty until a contract is sealed or opened */
    enum file_kind kind;
    struct file_stamp stamp;
};

struct files {
    struct file *items;
    size_t count;
};

/* For qsort and bsearch. */
int file_compare_paths(const void *a, const void *b);

/* Bounds on the files and inputs of one request, taken together. */
#define FILES_BYTES_MAX (128 * MIB)
enum { FILES_COUNT_MAX = 50000, FILES_PATH_MAX = 1024, FILES_DEPTH_MAX = 64 };
