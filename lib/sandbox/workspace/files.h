/* Files held in memory, on their way into a workspace. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "core/base/buf.h"
#include "core/crypto/sha256.h"

enum file_kind { FILE_PLAIN, FILE_DIR, FILE_LINK };

struct file_stamp {
    bool is_set;         /* if not, the time is now */
    unsigned mode;       /* ask file_mode */
    int64_t modified_ns; /* not negative */
    bool has_mode;       /* only a session's files have one */
};

struct file {
    const char *path;     /* relative */
    struct bytes content; /* of a link, its text, with a NUL after it */
    bool is_executable;
    struct sha256 sha256; /* empty until a contract is sealed or opened */
    enum file_kind kind;
    struct file_stamp stamp;
    const char *source; /* names the --dir that gave it, for a session to merge it; or NULL */
};

struct files {
    struct file *items;
    size_t count;
};

/* For qsort and bsearch. */
int file_compare_paths(const void *a, const void *b);
void files_sort(struct files *files);
/* NULL if there is none. */
struct file *files_find(const struct files *sorted, const char *path);

/* A new list of both. */
struct files files_concat(struct pool *pool, const struct files *first, const struct files *second);

/* The permissions that it gets in a workspace. */
unsigned file_mode(const struct file *file, bool is_input);

/* A stamp without a mode. A time before 1970 or after 2262 becomes the nearest that fits. */
struct file_stamp file_stamp_at(struct timespec modified);
struct timespec file_stamp_time(const struct file_stamp *stamp);

/* Each of these makes the directories on the way too, allocates nothing, and fails with errno. They
 * follow links, so the caller makes those last. The file is new, and open for writing. */
int make_file(int dir, const char *path, mode_t mode);
MUST_USE bool make_dir(int dir, const char *path);
MUST_USE bool make_link(int dir, const char *path, const char *target);

/* Bounds on the files and inputs of one request, taken together. Directories are counted apart. */
#define FILES_BYTES_MAX (128 * MIB)
enum { FILES_COUNT_MAX = 50000, FILES_PATH_MAX = 1024, FILES_DEPTH_MAX = 64 };
