/* The parts of a view that are written once and cached, so that a start pays one mount for each:
 * /etc and /sys, with what the host's have that is harmless, and the mount points of /usr.
 *
 * Each tree is named by a hash of what it was made from, never changes, and is locked while a
 * sandbox uses it. Deleting the cache loses nothing. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "backend/local/etc_files.h"
#include "backend/local/jvm.h"
#include "backend/local/sys_files.h"
#include "backend/local/view.h"
#include "core/base/build_id.h"
#include "core/base/path.h"
#include "core/os/directory.h"
#include "core/os/fd.h"

enum { HOUR = 3600, DAY = 24 * HOUR };

static const char *const cached_tops[] = {"/etc", "/sys", "/usr"};

struct content {
    struct files own; /* the view's entries, which win over the host's files */
    int64_t cpu_count;
    const char *key; /* both of those, as text */
};

static bool is_cached(const struct view_entry *entry)
{
    for (size_t i = 0; i < LEN(cached_tops); i++)
        if (path_beneath(entry->path, cached_tops[i]))
            return true;
    return false;
}

static bool is_mount(const struct view_entry *entry)
{
    return entry->kind == VIEW_BIND || entry->kind == VIEW_BIND_IF_THERE;
}

/* A mount needs only something of its type to cover. */
static struct file file_of(const struct view_entry *entry)
{
    struct stat info;
    if (entry->kind == VIEW_DIR || entry->kind == VIEW_BIND_IF_THERE ||
        (is_mount(entry) && stat(entry->source, &info) == 0 && S_ISDIR(info.st_mode)))
        return (struct file){entry->path, bytes_of(""), .kind = FILE_DIR};
    return (struct file){entry->path, bytes_of(is_mount(entry) ? "" : entry->source),
                         .kind = entry->kind == VIEW_LINK ? FILE_LINK : FILE_PLAIN};
}

static bool collides(const struct files *own, const char *path)
{
    for (const struct file *file = own->items; file < own->items + own->count; file++)
        if (path_beneath(file->path, path) ||
            (file->kind != FILE_DIR && path_beneath(path, file->path)))
            return true;
    return false;
}

static struct files with_hosts_files(struct pool *pool, const struct content *content)
{
    struct files host = {0};
    struct files taken = {0};
    etc_files_collect(pool, &host);
    sys_files_collect(pool, content->cpu_count, &host);
    for (size_t i = 0; i < host.count; i++)
        if (!collides(&content->own, host.items[i].path))
            POOL_PUSH(pool, &taken, host.items[i]);
    return files_concat(pool, &content->own, &taken);
}

struct cache {
    struct pool *pool;
    const char *path;
    int fd;
};

/* Another user may have taken the name first. A mount of a tree would inherit noexec. */
static int open_private(struct pool *pool, const char *path)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    AUTO_FD int fd = open(path, flags);
    struct statvfs disk;
    if (fd < 0 && errno == ENOENT && dirs_make(path_dirname(pool, path), 0700) &&
        statvfs(path_dirname(pool, path), &disk) == 0 && !(disk.f_flag & ST_NOEXEC) &&
        dirs_make(path, 0700))
        fd = open(path, flags);
    struct stat info;
    const bool is_usable = fd >= 0 && fstat(fd, &info) == 0 && info.st_uid == geteuid() &&
                           !(info.st_mode & 077) && fstatvfs(fd, &disk) == 0 &&
                           !(disk.f_flag & ST_NOEXEC);
    return is_usable ? fd_take(&fd) : -1;
}

/* With the boot, so that nothing need be synced, and the day, so that no tree is old enough for
 * whatever cleans /tmp to take parts of it. */
static const char *tree_name(struct pool *pool, const char *key, const char *sources)
{
    static _Thread_local char boot[64];
    if (!*boot)
        (void)!file_read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    AUTO_BUF struct buf all = {0};
    buf_printf(&all, "%s %s %lld %s\n%s", build_id, boot, (long long)time(NULL) / DAY, key,
               sources);
    for (char *rest = pool_strdup(pool, sources), *path; (path = strsep(&rest, "\n"));) {
        struct stat info = {0};
        (void)lstat(path, &info);
        const uint64_t facts[] = {info.st_dev, info.st_ino, (uint64_t)info.st_size,
                                  (uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec};
        buf_add(&all, facts, sizeof facts);
    }
    return pool_printf(pool, "tree-%.32s", sha256_of(buf_bytes(&all)).hex);
}

static const char *hold(const struct cache *cache, const char *name)
{
    AUTO_FD int fd = dir_open(cache->fd, name, 0);
    if (fd < 0 || flock(fd, LOCK_SH | LOCK_NB) != 0 || faccessat(cache->fd, name, F_OK, 0) != 0)
        return NULL;
    fd_keep(cache->pool, fd_take(&fd));
    return path_join(cache->pool, cache->path, name);
}

static void remove_unused(const struct cache *cache)
{
    AUTO_DIR DIR *dir = dir_open_at(cache->fd, ".");
    for (const char *name; dir && (name = dir_next(dir));) {
        AUTO_FD int fd = openat(cache->fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        struct stat info;
        /* Renamed first, so that half a tree is never found. */
        const char *doomed = *name == '-' ? name : pool_printf(cache->pool, "-%s", name);
        if (fd >= 0 && fstat(fd, &info) == 0 && llabs(time(NULL) - info.st_mtime) > HOUR &&
            flock(fd, LOCK_EX | LOCK_NB) == 0 && renameat(cache->fd, name, cache->fd, doomed) == 0)
            (void)dir_remove(cache->fd, doomed);
    }
}

/* Anyone may read what is made here, whatever the umask: the sandbox's user may be another. */
static bool make_dirs(struct pool *pool, int top, const char *path)
{
    if (strcmp(path, "/") == 0 || faccessat(top, path + 1, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    return make_dirs(pool, top, path_dirname(pool, path)) && mkdirat(top, path + 1, 0755) == 0 &&
           fchmodat(top, path + 1, 0755, 0) == 0;
}

static bool write_file(struct pool *pool, int top, const struct file *file)
{
    const char *parent = file->kind == FILE_DIR ? file->path : path_dirname(pool, file->path);
    if (!make_dirs(pool, top, parent))
        return false;
    if (file->kind == FILE_DIR)
        return true;
    if (file->kind == FILE_LINK)
        return symlinkat(file->content.data, top, file->path + 1) == 0;
    const struct timespec time = file_stamp_time(&file->stamp);
    AUTO_FD int fd = openat(top, file->path + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && fchmod(fd, file->is_executable ? 0755 : 0644) == 0 &&
           fd_write_all(fd, file->content.data, file->content.len) &&
           (!file->stamp.is_set || futimens(fd, (const struct timespec[]){time, time}) == 0);
}

/* Runners that meet here write the same, and one of them wins. */
static void make_tree(const struct cache *cache, const struct content *content, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    char *staged = pool_printf(&pool, "%s/new-XXXXXX", cache->path);
    AUTO_FD int top = mkdtemp(staged) ? open(staged, O_RDONLY | O_CLOEXEC) : -1;
    if (top < 0)
        return;
    struct files files = with_hosts_files(&pool, content);
    jvm_collect(&pool, &files);
    bool ok = true;
    for (size_t i = 0; ok && i < files.count; i++)
        ok = write_file(&pool, top, &files.items[i]);
    if (!ok || renameat(AT_FDCWD, staged, cache->fd, name) != 0)
        (void)dir_remove(AT_FDCWD, staged);
}

static const char *sources_name(struct pool *pool)
{
    return pool_printf(pool, "sources-%.16s", sha256_of(bytes_of(build_id)).hex);
}

/* The sources are the paths whose change outdates a tree. Finding them takes longer than checking
 * them, so their list is kept. One that is torn names no tree. */
static const char *find(const struct cache *cache, const struct content *content)
{
    AUTO_BUF struct buf sources = {0};
    return file_read(cache->fd, sources_name(cache->pool), MIB, &sources)
               ? hold(cache, tree_name(cache->pool, content->key, buf_text(&sources)))
               : NULL;
}

static const char *renew(const struct cache *cache, const struct content *content)
{
    struct strings paths = {0};
    etc_files_sources(cache->pool, &paths);
    jvm_sources(cache->pool, &paths);
    AUTO_BUF struct buf sources = {0};
    for (size_t i = 0; i < paths.count; i++)
        buf_printf(&sources, "%s\n", paths.items[i]);

    const char *name = tree_name(cache->pool, content->key, buf_text(&sources));
    const char *path = hold(cache, name);
    if (!path) {
        remove_unused(cache);
        make_tree(cache, content, name);
        path = hold(cache, name);
    }
    AUTO_FD int list = openat(cache->fd, sources_name(cache->pool),
                              O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    (void)!fd_write_all(list, sources.data, sources.len);
    return path;
}

static const char *get_from(struct pool *pool, const char *path, const struct content *content)
{
    static pthread_mutex_t renewing = PTHREAD_MUTEX_INITIALIZER;
    AUTO_FD int fd = path ? open_private(pool, path) : -1;
    const struct cache cache = {pool, path, fd};
    const char *tree = fd < 0 ? NULL : find(&cache, content);
    if (fd >= 0 && !tree) {
        pthread_mutex_lock(&renewing);
        tree = renew(&cache, content);
        pthread_mutex_unlock(&renewing);
    }
    return tree;
}

/* The tree stays while the pool does. HOME comes last: it may be missing, or be on a server. */
static const char *cache_get(struct pool *pool, const struct content *content)
{
    return get_from(pool, pool_printf(pool, "/tmp/sbx-cache-%u", geteuid()), content)
               ?: get_from(pool, pool_printf(pool, "/dev/shm/sbx-cache-%u", geteuid()), content)
               ?: get_from(pool, path_xdg(pool, "XDG_CACHE_HOME", ".cache", "sbx"), content);
}

/* Without a cache, init writes every file at each start. */
static void add_each(struct pool *pool, struct view *view, const struct content *content)
{
    const struct files all = with_hosts_files(pool, content);
    for (const struct file *file = all.items; file < all.items + all.count; file++)
        if (file->kind == FILE_PLAIN)
            view_add_file(pool, view, file->path, file->content);
        else
            view_add(pool, view, file->kind == FILE_LINK ? VIEW_LINK : VIEW_DIR, file->path,
                     file->content.data);
}

bool view_add_cached(struct pool *pool, struct view *view, const struct machine *machine)
{
    struct content content = {.cpu_count = machine->cpu_count};
    AUTO_BUF struct buf key = {0};
    buf_printf(&key, "%" PRId64 "\n", content.cpu_count);
    for (size_t i = 0; i < view->count; i++)
        if (is_cached(&view->items[i])) {
            const struct file file = file_of(&view->items[i]);
            POOL_PUSH(pool, &content.own, file);
            buf_printf(&key, "%d %s %zu %s\n", file.kind, file.path, file.content.len,
                       file.content.data);
        }
    content.key = buf_text(&key);
    const char *root = cache_get(pool, &content);

    const struct view before = *view;
    *view = (struct view){0};
    for (size_t i = 0; root && i < LEN(cached_tops); i++)
        view_add(pool, view, VIEW_BIND, cached_tops[i], path_join(pool, root, cached_tops[i] + 1));
    if (!root)
        add_each(pool, view, &content);
    for (size_t i = 0; i < before.count; i++)
        if (is_mount(&before.items[i]) || !is_cached(&before.items[i]))
            POOL_PUSH(pool, view, before.items[i]);
    view_add(pool, view, VIEW_TEXT, MEMORY_LIMIT_FILE,
             pool_printf(pool, "%" PRId64 "\n", machine->memory_bytes));
    if (root)
        jvm_add_to_view(pool, view, root, machine);
    return root != NULL;
}
