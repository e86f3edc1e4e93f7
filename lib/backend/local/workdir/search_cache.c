#include "backend/local/workdir/search_cache.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <time.h>
#include <unistd.h>

#include "core/base/build_id.h"
#include "core/base/list.h"
#include "core/crypto/sha256.h"
#include "core/os/directory.h"
#include "core/os/fd.h"

#define CACHE_DIRECTORY "workdirs"
#define CACHE_BYTES_MAX (256 * MIB)

enum { FILES_MAX = 64, SECOND_NS = 1000000000 };

/* The file is a line with the build and the boot, so that it need not be synced, and then these in
 * order of name. The name and its NUL follow each, and then the findings. */
struct record {
    uint64_t device;
    uint64_t inode;
    int64_t changed_ns;
    uint32_t name_size;
    uint32_t findings_len;
};

struct search_cache {
    struct pool *pool;
    const struct state *state;
    const char *name;
    const char *heading;
    int64_t opened_ns;
    struct strings old; /* these two point to the name in each record */
    struct strings kept;
    bool has_news;
};

/* Those of a server or of FUSE may be cached, or made up. */
static bool has_true_ctimes(int dir)
{
    enum { ZFS_MAGIC = 0x2fc12fc1 };
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC,
                                     ZFS_MAGIC};
    struct statfs disk;
    if (fstatfs(dir, &disk) != 0)
        return false;
    for (size_t i = 0; i < LEN(local); i++)
        if ((uint32_t)disk.f_type == local[i])
            return true;
    return false;
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * SECOND_NS + time.tv_nsec;
}

static struct record record_at(const char *name)
{
    struct record record;
    memcpy(&record, name - sizeof record, sizeof record);
    return record;
}

static size_t size_of(struct record record)
{
    return sizeof record + record.name_size + record.findings_len;
}

static void load(struct search_cache *cache)
{
    AUTO_FD int fd = state_open_to_read(
        cache->state, pool_printf(cache->pool, CACHE_DIRECTORY "/%s", cache->name));
    AUTO_BUF struct buf text = {0};
    if (fd < 0 || !fd_read_all(fd, CACHE_BYTES_MAX, &text) ||
        !bytes_start_with(buf_bytes(&text), bytes_of(cache->heading)))
        return;
    const struct bytes all = buf_keep(&text, cache->pool);
    for (size_t at = strlen(cache->heading); all.len - at > sizeof(struct record);) {
        const char *name = all.data + at + sizeof(struct record);
        const struct record record = record_at(name);
        if (size_of(record) > all.len - at || !record.name_size || name[record.name_size - 1])
            return;
        strings_add(cache->pool, &cache->old, name);
        at += size_of(record);
    }
}

struct search_cache *search_cache_open(struct pool *pool, const struct state *state,
                                       const int dirs[], size_t count, struct bytes key)
{
    char boot[64];
    struct timespec now;
    for (size_t i = 0; i < count; i++)
        if (!has_true_ctimes(dirs[i]))
            return NULL;
    if (!state || !file_read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof boot) ||
        clock_gettime(CLOCK_REALTIME_COARSE, &now) != 0)
        return NULL;
    struct search_cache *cache = pool_alloc(pool, 1, sizeof *cache);
    *cache = (struct search_cache){pool, state, pool_strndup(pool, sha256_of(key).hex, 32),
                                   pool_printf(pool, "%s %s", build_id, boot), nanoseconds(now)};
    load(cache);
    return cache;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct bytes search_cache_find(struct search_cache *cache, const char *name,
                               const struct stat *status, struct bytes start)
{
    const char **found =
        cache && cache->old.count
            ? bsearch(&name, cache->old.items, cache->old.count, sizeof name, compare_names)
            : NULL;
    if (!found)
        return (struct bytes){0};
    const struct record record = record_at(*found);
    const struct bytes findings = {*found + record.name_size, record.findings_len};
    if (!bytes_start_with(findings, start) || record.device != status->st_dev ||
        record.inode != status->st_ino || record.changed_ns != nanoseconds(status->st_ctim))
        return (struct bytes){0};
    strings_add(cache->pool, &cache->kept, *found);
    return findings;
}

/* A second change within the same tick would leave the ctime as it is. Some file systems count
 * whole seconds. */
bool search_cache_is_settled(const struct search_cache *cache, const struct stat *status)
{
    const struct timespec changed = status->st_ctim;
    return cache && nanoseconds(changed) + (changed.tv_nsec ? 0 : SECOND_NS) < cache->opened_ns;
}

void search_cache_add(struct search_cache *cache, const char *name, const struct stat *status,
                      struct bytes findings)
{
    if (!search_cache_is_settled(cache, status) || findings.len > CACHE_BYTES_MAX)
        return;
    const struct record record = {status->st_dev, status->st_ino, nanoseconds(status->st_ctim),
                                  (uint32_t)strlen(name) + 1, (uint32_t)findings.len};
    char *kept = mempcpy(pool_alloc(cache->pool, 1, size_of(record)), &record, sizeof record);
    memcpy(mempcpy(kept, name, record.name_size), findings.data ?: "", findings.len);
    strings_add(cache->pool, &cache->kept, kept);
    cache->has_news = true;
}

static void remove_oldest_if_full(int dir)
{
    AUTO_DIR DIR *listing = dir_open_at(dir, ".");
    char oldest[sizeof((struct dirent *)0)->d_name];
    int64_t oldest_ns = INT64_MAX;
    size_t count = 0;
    struct stat info;
    for (const char *name; listing && (name = dir_next(listing)); count++)
        if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            nanoseconds(info.st_mtim) < oldest_ns) {
            oldest_ns = nanoseconds(info.st_mtim);
            (void)snprintf(oldest, sizeof oldest, "%s", name);
        }
    if (count > FILES_MAX && oldest_ns < INT64_MAX)
        (void)unlinkat(dir, oldest, 0);
}

void search_cache_save(struct search_cache *cache)
{
    if (!cache || !cache->has_news)
        return;
    qsort(cache->kept.items, cache->kept.count, sizeof *cache->kept.items, compare_names);
    AUTO_BUF struct buf all = {0};
    buf_add_text(&all, cache->heading);
    for (size_t i = 0; i < cache->kept.count; i++) {
        const char *name = cache->kept.items[i];
        buf_add(&all, name - sizeof(struct record), size_of(record_at(name)));
    }
    AUTO_FD int dir = dir_open(cache->state->fd, CACHE_DIRECTORY, 0700);
    if (dir < 0 || all.len > CACHE_BYTES_MAX)
        return;
    /* A reader takes the whole records of a file that is still being written. */
    (void)unlinkat(dir, cache->name, 0);
    AUTO_FD int fd = openat(dir, cache->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && fd_write_all(fd, all.data, all.len) && cache->old.count == 0)
        remove_oldest_if_full(dir);
}
