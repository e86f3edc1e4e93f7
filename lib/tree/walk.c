#include "tree/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "tree/load.h"
#include "tree/refuse.h"

/* One thing in a folder. It is opened through its parent's descriptor and never through a link,
 * so a swap during the walk cannot lead outside. */
struct entry {
    int parent_fd;
    const char *base; /* its name there */
    const char *real; /* where it is: absolute, and free of links */
    const char *name; /* how the walk came to it from the root */
    mode_t mode;
};

static bool take_folder(struct walk *walk, const struct entry *entry);

/* Completes the error in `walk` with the entry's name, and the way out that all of them have. */
static bool fail_on(struct walk *walk, const struct entry *entry)
{
    AUTO_POOL struct pool pool = {0};
    struct error *err = walk->err;
    if (*entry->name)
        error_set(err, err->reason, "%s, or leave it out with --exclude", err->message);
    return fail_at(err, path_join(&pool, walk->host_dir, entry->name));
}

static bool refuse_entry(struct walk *walk, const struct entry *entry, const char *message)
{
    error_set(walk->err, REASON_BAD_INPUT, "%s", message);
    return fail_on(walk, entry);
}

static bool refuse_unreadable(struct walk *walk, const struct entry *entry)
{
    error_set(walk->err, REASON_BAD_INPUT, "cannot read it: %s; make it readable", strerror(errno));
    return fail_on(walk, entry);
}

static bool refuse_special(struct walk *walk, const struct entry *entry, mode_t mode)
{
    const char *kind = S_ISFIFO(mode) ? "FIFO" : S_ISSOCK(mode) ? "socket" : "device";
    error_set(walk->err, REASON_BAD_INPUT, "a %s cannot be copied; remove it", kind);
    return fail_on(walk, entry);
}

static bool take_file(struct walk *walk, const struct entry *entry)
{
    if (!S_ISREG(entry->mode))
        return refuse_special(walk, entry, entry->mode);
    /* It may have become a FIFO since it was looked at. */
    AUTO_FD int fd = openat(entry->parent_fd, entry->base,
                            O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return refuse_unreadable(walk, entry);
    if (!S_ISREG(status.st_mode))
        return refuse_special(walk, entry, status.st_mode);
    AUTO_POOL struct pool pool = {0};
    const char *path = path_join(&pool, walk->prefix, entry->name);
    return load_file(walk->pool, fd, &status, path, walk->tally, &walk->files, walk->err) ||
           fail_on(walk, entry);
}

static bool take(struct walk *walk, const struct entry *entry)
{
    return S_ISDIR(entry->mode) ? take_folder(walk, entry) : take_file(walk, entry);
}

/* The folder that holds `path`, reached from `root_fd` without following a link. */
static int open_parent(int root_fd, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; fd >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        AUTO_FD int outer = fd;
        fd = openat(outer, pool_strndup(&pool, path, (size_t)(slash - path)),
                    O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd;
}

static const char *const link_refusals[] = {
    [SIEVE_SEARCH] = "a link to what git ignores; take its target with --include",
    [SIEVE_IGNORED] = "a link to what git ignores; take its target with --include",
    [SIEVE_EXCLUDED] = "a link to what is excluded; remove it",
    [SIEVE_GIT_DATA] = "a link into .git; remove it",
    [SIEVE_OUTSIDE] = "a link that leads outside the folder; replace it with a copy",
};

static bool take_link(struct walk *walk, const struct entry *link)
{
    AUTO_POOL struct pool pool = {0};
    const char *real = path_resolve(&pool, link->real);
    struct stat status;
    if (!real || lstat(real, &status) < 0) {
        if (errno == ENOENT || errno == ENOTDIR)
            return refuse_entry(walk, link, "a dangling link; remove it");
        return errno == ELOOP ? refuse_entry(walk, link, "a loop of links; remove it")
                              : refuse_unreadable(walk, link);
    }
    /* To git a link is never a folder, but --exclude NAME/ plainly means this one. */
    bool is_folder = S_ISDIR(status.st_mode);
    if (sieve_excludes(walk->sieve, link->name, is_folder))
        return true;
    enum sieve_verdict verdict;
    if (!sieve_judge_target(walk->sieve, real, is_folder, &verdict, walk->err))
        return false;
    if (verdict != SIEVE_TAKE)
        return refuse_entry(walk, link, link_refusals[verdict]);
    const char *inside = path_beneath(real, walk->sieve->root->path);
    AUTO_FD int parent_fd = open_parent(walk->root_fd, inside);
    if (parent_fd < 0)
        return refuse_unreadable(walk, link);
    return take(
        walk, &(struct entry){parent_fd, path_basename(inside), real, link->name, status.st_mode});
}

/* An ignored folder is no reason to fail, just because --include made the walk look into it. */
static bool can_search(const struct walk *walk, const struct entry *entry)
{
    AUTO_POOL struct pool pool = {0};
    struct error unused;
    return load_check_path(path_join(&pool, walk->prefix, entry->name), &unused) &&
           faccessat(entry->parent_fd, entry->base, R_OK | X_OK, 0) == 0;
}

static bool visit(struct walk *walk, const struct folder *parent, struct entry *entry)
{
    struct stat status;
    if (fstatat(entry->parent_fd, entry->base, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || refuse_unreadable(walk, entry); /* gone since it was listed */
    entry->mode = status.st_mode;
    bool is_folder = S_ISDIR(entry->mode);
    if (sieve_excludes(walk->sieve, entry->name, is_folder))
        return true;
    enum sieve_verdict verdict = sieve_judge(walk->sieve, parent, entry->real, is_folder);
    if (verdict == SIEVE_TAKE || (verdict == SIEVE_SEARCH && can_search(walk, entry)))
        return S_ISLNK(entry->mode) ? take_link(walk, entry) : take(walk, entry);
    return true;
}

/* Sorted, so that the same folder always gives the same error. */
static bool list_names(struct walk *walk, const struct entry *entry, DIR *dir, struct pool *pool,
                       struct strings *out)
{
    for (const char *name; (name = dir_next(dir));) {
        if (++walk->entries > WALK_ENTRIES_MAX) {
            error_set(walk->err, REASON_BAD_INPUT,
                      "the walk exceeds the limit of %d entries here; name a smaller folder",
                      WALK_ENTRIES_MAX);
            return fail_on(walk, entry);
        }
        strings_add(pool, out, pool_strdup(pool, name));
    }
    if (errno != 0)
        return refuse_unreadable(walk, entry);
    strings_sort(out);
    return true;
}

static bool visit_all(struct walk *walk, const struct entry *entry, const struct folder *folder,
                      DIR *dir)
{
    AUTO_POOL struct pool pool = {0};
    struct strings names = {0};
    if (!list_names(walk, entry, dir, &pool, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_POOL struct pool scratch = {0};
        struct entry child = {
            .parent_fd = dirfd(dir),
            .base = names.items[i],
            .real = path_join(&scratch, entry->real, names.items[i]),
            .name = path_join(&scratch, entry->name, names.items[i]),
        };
        if (!visit(walk, folder, &child))
            return false;
    }
    return true;
}

static bool take_folder(struct walk *walk, const struct entry *entry)
{
    if (!load_check_path(entry->name, walk->err))
        return fail_on(walk, entry);
    struct folder *folder = sieve_folder(walk->sieve, entry->real, walk->err);
    if (!folder)
        return false;
    if (folder->is_being_walked)
        return refuse_entry(walk, entry, "a loop: a link leads back to a folder above; remove it");
    AUTO_DIR DIR *dir = dir_open_at(entry->parent_fd, entry->base);
    if (!dir)
        return refuse_unreadable(walk, entry);
    folder->is_being_walked = true;
    bool is_done = visit_all(walk, entry, folder, dir);
    folder->is_being_walked = false;
    return is_done;
}

bool walk_root(struct walk *walk)
{
    return take_folder(walk, &(struct entry){walk->root_fd, ".", walk->sieve->root->path, ""});
}
