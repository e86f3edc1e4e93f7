#include "contract/source/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "contract/source/load.h"
#include "contract/source/refuse.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"

/* One thing in a directory. It is opened through its parent's descriptor and never through a link,
 * so a swap during the walk cannot lead outside. */
struct entry {
    int parent_fd;
    const char *base; /* its name there */
    const char *real; /* where it is: absolute, and free of links */
    const char *name; /* from the root */
    struct stat status;
};

static bool walk_dir(struct walk *walk, const struct entry *entry);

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
    if (!S_ISREG(entry->status.st_mode))
        return refuse_special(walk, entry, entry->status.st_mode);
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

static void note(const struct walk *walk, const struct entry *entry, struct pairs *list)
{
    POOL_PUSH(walk->pool, list,
              (struct pair){path_join(walk->pool, walk->prefix, entry->name),
                            path_join(walk->pool, walk->host_dir, entry->name)});
}

static bool add_dir(struct walk *walk, const struct entry *entry)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = path_join(&pool, walk->prefix, entry->name);
    return !*path ||
           load_dir(walk->pool, &entry->status, path, walk->tally, &walk->files, walk->err) ||
           fail_on(walk, entry);
}

/* Whether `target`, read from the directory of the link `name`, never climbs above the root. */
static bool stays_inside(const char *name, const char *target)
{
    int depth = 0;
    for (; *name; name++)
        depth += *name == '/';
    if (*target == '/')
        return false;
    for (size_t len; *target && depth >= 0; target += len + strspn(target + len, "/")) {
        len = strcspn(target, "/");
        depth += len == 2 && starts_with(target, "..") ? -1 : len > 1 || *target != '.';
    }
    return depth >= 0;
}

/* From the directory of the link `name` to `place`. Both start at the root. */
static const char *relative_target(struct pool *pool, const char *name, const char *place)
{
    for (size_t len; name[len = strcspn(name, "/")] && strncmp(name, place, len + 1) == 0;) {
        name += len + 1;
        place += len + 1;
    }
    for (; (name = strchr(name, '/')); name++)
        place = path_join(pool, "..", place);
    return *place ? place : ".";
}

/* The link's target as it must be in the workspace, or NULL if it leads outside. `real` is where it
 * leads, or NULL if that is nowhere. */
static const char *target_inside(struct pool *pool, const struct walk *walk,
                                 const struct entry *link, const char *text, const char *real)
{
    const char *place = path_beneath(real ? real : text, walk->filter->root->path);
    if (stays_inside(link->name, text))
        return place || !real ? text : NULL;
    return place && stays_inside("", place) ? relative_target(pool, link->name, place) : NULL;
}

/* Only its text is read, so where it leads decides nothing but whether it is of any use inside. */
static bool take_link(struct walk *walk, const struct entry *link)
{
    AUTO_POOL struct pool pool = {0};
    char text[PATH_MAX] = "";
    if (readlinkat(link->parent_fd, link->base, text, sizeof text - 1) < 0)
        return refuse_unreadable(walk, link);
    const char *real = path_resolve(&pool, link->real);
    struct stat status;
    /* To git a link is never a directory, but --exclude NAME/ plainly means this one. */
    const bool is_dir = real && lstat(real, &status) == 0 && S_ISDIR(status.st_mode);
    if (filter_excludes(walk->filter, link->name, is_dir))
        return true;
    const char *target = target_inside(&pool, walk, link, text, real);
    if (!target)
        return refuse_entry(walk, link,
                            "a link that leads outside the directory; replace it with a copy");
    enum filter_verdict verdict = FILTER_TAKE;
    if (real && !filter_judge_target(walk->filter, real, is_dir, &verdict, walk->err))
        return false;
    if (verdict != FILTER_TAKE)
        note(walk, link, &walk->tally->dangling_links);
    return load_link(walk->pool, target, &link->status, path_join(&pool, walk->prefix, link->name),
                     walk->tally, &walk->files, walk->err) ||
           fail_on(walk, link);
}

static bool take(struct walk *walk, const struct entry *entry)
{
    if (S_ISDIR(entry->status.st_mode))
        return walk_dir(walk, entry) && add_dir(walk, entry);
    return S_ISLNK(entry->status.st_mode) ? take_link(walk, entry) : take_file(walk, entry);
}

/* An ignored directory is no reason to fail, just because --include made the walk look into it. */
static bool can_search(const struct walk *walk, const struct entry *entry)
{
    AUTO_POOL struct pool pool = {0};
    struct error unused;
    return load_check_path(path_join(&pool, walk->prefix, entry->name), &unused) &&
           faccessat(entry->parent_fd, entry->base, R_OK | X_OK, 0) == 0;
}

static bool search(struct walk *walk, const struct entry *entry)
{
    const size_t count_before = walk->files.count;
    return walk_dir(walk, entry) && (walk->files.count == count_before || add_dir(walk, entry));
}

/* A program may need an empty logs/ that git ignores, and nothing in it can leak. */
static bool is_wanted_empty(const struct walk *walk, const struct dir *parent,
                            const struct entry *entry)
{
    if (!S_ISDIR(entry->status.st_mode) || parent->git.is_ignored || parent->is_git_data ||
        !utf8_is_valid(bytes_of(entry->name)) || !can_search(walk, entry))
        return false;
    AUTO_DIR DIR *dir = dir_open_at(entry->parent_fd, entry->base);
    return dir && !dir_next(dir) && errno == 0;
}

static bool visit(struct walk *walk, const struct dir *parent, struct entry *entry)
{
    if (fstatat(entry->parent_fd, entry->base, &entry->status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || refuse_unreadable(walk, entry); /* gone since it was listed */
    const enum filter_verdict verdict =
        filter_judge(walk->filter, parent, entry->real, S_ISDIR(entry->status.st_mode));
    if (verdict == FILTER_TAKE)
        return take(walk, entry);
    if (verdict == FILTER_CREDENTIAL)
        note(walk, entry, &walk->tally->credentials);
    if ((verdict == FILTER_IGNORED || verdict == FILTER_SEARCH) &&
        is_wanted_empty(walk, parent, entry))
        return add_dir(walk, entry);
    return verdict != FILTER_SEARCH || !can_search(walk, entry) || search(walk, entry);
}

/* Sorted, so that the same directory always gives the same error. */
static bool list_names(struct walk *walk, const struct entry *entry, DIR *dir, struct pool *pool,
                       struct strings *out)
{
    for (const char *name; (name = dir_next(dir));) {
        if (++walk->entries > WALK_ENTRIES_MAX) {
            error_set(walk->err, REASON_BAD_INPUT,
                      "the walk exceeds the limit of %d entries here; name a smaller directory",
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

static bool visit_all(struct walk *walk, const struct entry *entry, const struct dir *dir,
                      DIR *listing)
{
    AUTO_POOL struct pool pool = {0};
    struct strings names = {0};
    if (!list_names(walk, entry, listing, &pool, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_POOL struct pool scratch = {0};
        struct entry child = {
            .parent_fd = dirfd(listing),
            .base = names.items[i],
            .real = path_join(&scratch, entry->real, names.items[i]),
            .name = path_join(&scratch, entry->name, names.items[i]),
        };
        if (!visit(walk, dir, &child))
            return false;
    }
    return true;
}

static bool walk_dir(struct walk *walk, const struct entry *entry)
{
    if (!load_check_path(entry->name, walk->err))
        return fail_on(walk, entry);
    const struct dir *dir = filter_dir(walk->filter, entry->real, walk->err);
    if (!dir)
        return false;
    AUTO_DIR DIR *listing = dir_open_at(entry->parent_fd, entry->base);
    return listing ? visit_all(walk, entry, dir, listing) : refuse_unreadable(walk, entry);
}

bool walk_root(struct walk *walk)
{
    struct entry root = {walk->root_fd, ".", walk->filter->root->path, ""};
    return fstat(walk->root_fd, &root.status) == 0 ? take(walk, &root)
                                                   : refuse_unreadable(walk, &root);
}
