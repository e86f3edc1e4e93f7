#include "contract/source/git_lookup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPENSSL_SUPPRESS_DEPRECATED /* see core/crypto/sha256.c */
#include <openssl/sha.h>

#include "core/os/fd.h"

#define COMPARED_BYTES_MAX (16 * MIB)
enum { ASSUME_VALID = 0x80 }; /* in the first byte of an entry's flags */

struct matcher {
    struct git_lookup **sorted;
    size_t count;
    bool has_marks;
};

static void hash(struct bytes data, size_t hash_len, uint8_t *out)
{
    SHA_CTX sha1;
    SHA256_CTX sha256;
    if (hash_len == SHA256_DIGEST_LENGTH)
        (void)(SHA256_Init(&sha256) && SHA256_Update(&sha256, data.data, data.len) &&
               SHA256_Final(out, &sha256));
    else
        (void)(SHA1_Init(&sha1) && SHA1_Update(&sha1, data.data, data.len) &&
               SHA1_Final(out, &sha1));
}

/* To git, the content of a link is its target. */
static bool read_content(const char *file, struct buf *out)
{
    const ssize_t len = readlink(file, buf_reserve(out, PATH_MAX), PATH_MAX);
    buf_resize(out, (size_t)MAX(len, 0));
    struct stat status;
    if (len >= 0 || lstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return len >= 0;
    AUTO_FD int fd = open(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && fd_read_all(fd, COMPARED_BYTES_MAX, out);
}

static bool is_blob(const char *file, struct bytes object_id)
{
    AUTO_BUF struct buf content = {0};
    AUTO_BUF struct buf blob = {0};
    if (!read_content(file, &content))
        return false;
    buf_printf(&blob, "blob %zu%c", content.len, '\0');
    buf_add(&blob, content.data, content.len);
    uint8_t own_id[SHA256_DIGEST_LENGTH];
    hash(buf_bytes(&blob), object_id.len, own_id);
    return memcmp(own_id, object_id.data, object_id.len) == 0;
}

static int compare_lookups(const void *a, const void *b)
{
    return strcmp((*(struct git_lookup *const *)a)->path, (*(struct git_lookup *const *)b)->path);
}

static int compare_with(struct bytes path, const struct git_lookup *lookup)
{
    return strncmp(path.data, lookup->path, path.len) ?: -(lookup->path[path.len] != '\0');
}

/* The position of the first that is not before `path`. There may be several for one path. */
static size_t first_for(const struct matcher *matcher, struct bytes path)
{
    size_t low = 0;
    for (size_t high = matcher->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_with(path, matcher->sorted[middle]) > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* An entry counts for its own path, and for each directory above it. */
static void visit_entry(void *context, const char *path, struct bytes object_id, uint8_t flags[2])
{
    struct matcher *matcher = context;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        const struct bytes start = {path, (size_t)(end - path)};
        for (size_t i = first_for(matcher, start);
             i < matcher->count && compare_with(start, matcher->sorted[i]) == 0; i++) {
            struct git_lookup *lookup = matcher->sorted[i];
            if (!lookup->is_tracked)
                lookup->is_marked = !lookup->file || !is_blob(lookup->file, object_id);
            lookup->is_tracked = true;
            matcher->has_marks |= lookup->is_marked;
            if (lookup->is_marked)
                flags[0] |= ASSUME_VALID;
        }
    }
}

bool git_index_look_up(struct git_reader *reader, const char *path, bool uses_sha256,
                       struct git_lookups *lookups, struct buf *marked)
{
    struct matcher matcher = {pool_alloc(reader->pool, lookups->count, sizeof(void *)),
                              lookups->count};
    for (size_t i = 0; i < lookups->count; i++)
        matcher.sorted[i] = &lookups->items[i];
    qsort(matcher.sorted, matcher.count, sizeof(void *), compare_lookups);
    if (!git_index_visit(reader, path, uses_sha256,
                         (struct git_index_visitor){visit_entry, &matcher}, marked))
        return false;
    const size_t hash_len = uses_sha256 ? SHA256_DIGEST_LENGTH : SHA_DIGEST_LENGTH;
    if (matcher.has_marks)
        hash((struct bytes){marked->data, marked->len - hash_len}, hash_len,
             (uint8_t *)marked->data + marked->len - hash_len);
    else
        buf_free(marked);
    return true;
}
