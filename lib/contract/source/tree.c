#include "contract/source/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "contract/source/refuse.h"
#include "contract/source/walk.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/os/fd.h"

enum { WALK_ENTRIES_MAX = 1000000 };

struct loader {
    struct pool *pool;
    struct tree_tally *tally;
    struct files *out;
    const char *prefix;
};

static bool fail_too_large(struct error *err)
{
    return fail(err, REASON_BAD_INPUT,
                "with this one the files exceed the limit of %s together; pass less",
                quantity_format(FILES_BYTES_MAX, UNIT_BYTES).text);
}

/* Appends `file`, within the bounds of a workspace. An `fd` other than -1 gives its content. The
 * error does not name the file. */
static bool load(const struct loader *loader, struct file file, int fd, const struct stat *status,
                 struct error *err)
{
    struct tree_tally *tally = loader->tally;
    size_t *count = file.kind == FILE_DIR ? &tally->dirs : &tally->count;
    if (!walk_check_path(file.path, err))
        return false;
    if (!utf8_is_valid(bytes_of(file.path)))
        return fail(err, REASON_BAD_INPUT, "the name is not UTF-8; rename it");
    if (++*count > FILES_COUNT_MAX)
        return fail(err, REASON_BAD_INPUT, "this is one more than the limit of %d %s; pass fewer",
                    FILES_COUNT_MAX, file.kind == FILE_DIR ? "directories" : "files");

    const size_t room = FILES_BYTES_MAX - tally->bytes;
    const bool is_regular = S_ISREG(status->st_mode);
    if ((is_regular ? (size_t)status->st_size : file.content.len) > room)
        return fail_too_large(err);
    if (fd >= 0) {
        AUTO_BUF struct buf content = {0};
        if (!fd_read_all(fd, room, &content))
            return errno == EFBIG ? fail_too_large(err)
                                  : fail_errno(err, REASON_BAD_INPUT, "cannot read it");
        file.content = buf_keep(&content, loader->pool);
    }
    tally->bytes += file.content.len;
    file.is_executable = is_regular && (status->st_mode & S_IXUSR);
    if (is_regular || file.kind != FILE_PLAIN) /* a pipe's time says nothing */
        file.stamp = file_stamp_at(status->st_mtim);
    POOL_PUSH(loader->pool, loader->out, file);
    return true;
}

bool tree_read_file(struct pool *pool, const char *host_path, const char *path,
                    struct tree_tally *tally, struct files *out, struct error *err)
{
    /* Standard input cannot be opened again if it is a socket, or another user's pipe. */
    AUTO_FD int fd = strcmp(host_path, "/dev/stdin") == 0
                         ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(host_path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return refuse_errno(err, host_path, "cannot read it");
    if (S_ISDIR(status.st_mode))
        return refuse(err, host_path, "a directory, where a file is expected; name it with --dir");
    const struct file file = {pool_strdup(pool, path)};
    return load(&(struct loader){pool, tally, out}, file, fd, &status, err) ||
           fail_at_path(err, host_path);
}

static const char *workspace_path(const struct loader *loader, const struct walk_entry *entry)
{
    return path_join(loader->pool, loader->prefix, entry->name);
}

static void note(const struct tree_walk *walk, const struct walk_entry *entry, struct pairs *list)
{
    const struct loader *loader = walk->context;
    const char *host_path = path_join(loader->pool, walk->host_dir, entry->name);
    POOL_PUSH(loader->pool, list, (struct pair){workspace_path(loader, entry), host_path});
}

static bool refuse_special(struct tree_walk *walk, const struct walk_entry *entry, mode_t mode)
{
    const char *kind = S_ISFIFO(mode) ? "FIFO" : S_ISSOCK(mode) ? "socket" : "device";
    return walk_refuse(walk, entry, "a %s cannot be copied; remove it", kind);
}

static bool take_file(struct tree_walk *walk, const struct walk_entry *entry)
{
    if (!S_ISREG(entry->status.st_mode))
        return refuse_special(walk, entry, entry->status.st_mode);
    /* It may have become a FIFO since it was looked at. */
    AUTO_FD int fd = openat(entry->parent_fd, entry->base,
                            O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return walk_fail_to_read(walk, entry);
    if (!S_ISREG(status.st_mode))
        return refuse_special(walk, entry, status.st_mode);
    const struct file file = {workspace_path(walk->context, entry)};
    return load(walk->context, file, fd, &status, walk->err) || walk_fail_on(walk, entry);
}

static bool take_dir(struct tree_walk *walk, const struct walk_entry *entry)
{
    const struct file dir = {workspace_path(walk->context, entry), bytes_of(""), .kind = FILE_DIR};
    return !*dir.path || load(walk->context, dir, -1, &entry->status, walk->err) ||
           walk_fail_on(walk, entry);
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
static const char *target_inside(struct pool *pool, const struct tree_walk *walk,
                                 const struct walk_entry *link, const char *text, const char *real)
{
    const char *place = path_beneath(real ? real : text, walk->filter.root);
    if (stays_inside(link->name, text))
        return place || !real ? text : NULL;
    return place && stays_inside("", place) ? relative_target(pool, link->name, place) : NULL;
}

/* Only its text is read, so where it leads decides nothing but whether it is of any use inside. */
static bool take_link(struct tree_walk *walk, const struct walk_entry *link)
{
    const struct loader *loader = walk->context;
    AUTO_POOL struct pool pool = {0};
    char text[PATH_MAX] = "";
    if (readlinkat(link->parent_fd, link->base, text, sizeof text - 1) < 0)
        return walk_fail_to_read(walk, link);
    const char *real = path_resolve(&pool, link->real);
    struct stat status;
    /* To git a link is never a directory, but --exclude NAME/ plainly means this one. */
    const bool is_dir = real && lstat(real, &status) == 0 && S_ISDIR(status.st_mode);
    if (ignore_match(&walk->filter.exclude, link->name, is_dir) == MATCH_PLAIN)
        return true;
    const char *target = target_inside(&pool, walk, link, text, real);
    if (!target)
        return walk_refuse(walk, link,
                           "a link that leads outside the directory; replace it with a copy");
    enum filter_verdict verdict = FILTER_TAKE;
    if (real && !filter_judge_target(&walk->filter, real, is_dir, &verdict))
        return false;
    if (verdict != FILTER_TAKE)
        note(walk, link, &loader->tally->dangling_links);
    const struct file file = {workspace_path(loader, link),
                              bytes_of(pool_strdup(loader->pool, target)), .kind = FILE_LINK};
    return load(loader, file, -1, &link->status, walk->err) || walk_fail_on(walk, link);
}

/* A directory that git ignores is taken if it is empty, since a program may need logs/ and nothing
 * in it can leak, or if something in it is included. That it cannot be read is no reason to fail.
 */
static bool look_into_ignored(struct tree_walk *walk, const struct walk_entry *dir)
{
    const struct loader *loader = walk->context;
    AUTO_POOL struct pool pool = {0};
    if (!walk_check_path(path_join(&pool, loader->prefix, dir->name), &(struct error){0}) ||
        faccessat(dir->parent_fd, dir->base, R_OK | X_OK, 0) != 0)
        return true;
    if (!dir->parent->git.is_ignored && !dir->parent->is_git_data &&
        utf8_is_valid(bytes_of(dir->name)) && dir_is_empty(dir->parent_fd, dir->base))
        return take_dir(walk, dir);
    const size_t count_before = loader->out->count;
    if (dir->verdict == FILTER_SEARCH && !walk_into(walk, dir))
        return false;
    return loader->out->count == count_before || take_dir(walk, dir);
}

static bool visit(struct tree_walk *walk, const struct walk_entry *entry)
{
    const struct loader *loader = walk->context;
    const mode_t mode = entry->status.st_mode;
    switch (entry->verdict) {
    case FILTER_TAKE:
        if (S_ISDIR(mode))
            return walk_into(walk, entry) && take_dir(walk, entry);
        return S_ISLNK(mode) ? take_link(walk, entry) : take_file(walk, entry);
    case FILTER_IGNORED:
    case FILTER_SEARCH:
        return !S_ISDIR(mode) || look_into_ignored(walk, entry);
    case FILTER_CREDENTIAL:
        note(walk, entry, &loader->tally->credentials);
        return true;
    default:
        return true;
    }
}

bool tree_read_dir(struct pool *pool, const char *host_dir, const char *prefix,
                   const struct tree_filter *filter, struct tree_tally *tally, struct files *out,
                   struct error *err)
{
    struct loader loader = {pool, tally, out, prefix};
    const size_t first = out->count;
    if (!walk_root(&(struct tree_walk){host_dir, visit, &loader, err, WALK_ENTRIES_MAX}, filter))
        return false;
    /* The walk comes to a/b before a.c, but whole paths sort the other way. */
    if (out->count > first)
        qsort(out->items + first, out->count - first, sizeof *out->items, file_compare_paths);
    return true;
}
