#include "run/changes/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/ulid.h"
#include "core/os/directory.h"
#include "core/os/fd.h"
#include "run/changes/layer.h"
#include "run/changes/swap.h"

struct applier {
    const struct apply_request *request;
    const struct change_set *set;
    struct pool *pool;
    int root;
    struct journal journal;
    size_t *step_of; /* for each change */
    struct error *err;
};

static bool conflict(const struct applier *applier, const char *path)
{
    return fail(applier->err, REASON_STATE, "%.500s changed on the host during the run", path);
}

static bool cannot_write(const struct applier *applier, const char *path)
{
    return fail_errno(applier->err, REASON_STATE, "cannot write %.500s", path);
}

/* The first part of the change's path that is not a directory both before and after. */
static const char *step_path(const struct applier *applier, const char *path)
{
    AUTO_FD int dir = fcntl(applier->root, F_DUPFD_CLOEXEC, 0);
    for (const char *name = path, *slash; (slash = strchr(name, '/')); name = slash + 1) {
        AUTO_POOL struct pool pool = {0};
        const char *part = pool_strndup(&pool, path, (size_t)(slash - path));
        AUTO_FD int parent = dir;
        dir = dir_open(parent, path_basename(part), 0);
        if (dir < 0 || change_set_find(applier->set, part))
            return pool_strdup(applier->pool, part);
    }
    return path;
}

struct planned_change {
    const char *step_path;
    size_t number;
};

static int compare_planned(const void *a, const void *b)
{
    return strcmp(((const struct planned_change *)a)->step_path,
                  ((const struct planned_change *)b)->step_path);
}

static void plan(struct applier *applier)
{
    const size_t count = applier->set->count;
    struct planned_change *planned = pool_alloc(applier->pool, count, sizeof *planned);
    for (size_t i = 0; i < count; i++)
        planned[i] = (struct planned_change){step_path(applier, applier->set->items[i].path), i};
    qsort(planned, count, sizeof *planned, compare_planned);
    struct journal *journal = &applier->journal;
    applier->step_of = pool_alloc(applier->pool, count, sizeof *applier->step_of);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_planned(&planned[i - 1], &planned[i]) != 0)
            POOL_PUSH(applier->pool, &journal->steps, (struct apply_step){planned[i].step_path});
        applier->step_of[planned[i].number] = journal->steps.count - 1;
    }
}

/* All that a step moves away must be in the patch, as it is now. */
static bool check_replaceable(const struct applier *applier, int dir, const char *path)
{
    const char *name = path_basename(path);
    const struct change *change = change_set_find(applier->set, path);
    const mode_t expected = change ? change->before.mode : 0;
    struct stat info;
    if (!layer_stat(dir, name, &info))
        return cannot_write(applier, path);
    if (has_changed_since(&info, applier->request->began) || (expected && expected != info.st_mode))
        return conflict(applier, path);
    if (!S_ISDIR(info.st_mode))
        return expected == info.st_mode ||
               fail(applier->err, REASON_STATE, "%.500s is in the way, and is not in the patch",
                    path);
    AUTO_DIR DIR *listing = dir_open_at(dir, name);
    if (listing && !step_may_empty(dir, dirfd(listing)))
        return fail(applier->err, REASON_STATE,
                    "%.500s is in the way, and belongs to another user than its parent", path);
    for (const char *entry; listing && (entry = dir_next(listing));)
        if (!check_replaceable(applier, dirfd(listing), path_join(applier->pool, path, entry)))
            return false;
    return (listing && errno == 0) || cannot_write(applier, path);
}

static bool check_step(struct applier *applier, size_t number)
{
    struct apply_step *step = &applier->journal.steps.items[number];
    AUTO_PLACE struct step_place place = step_place_open(applier->root, &applier->journal, number);
    if (place.dir < 0 || (step->before = fingerprint_at(place.dir, place.name)) < 0)
        return cannot_write(applier, step->path);
    return check_replaceable(applier, place.dir, step->path);
}

/* Only root can give a file away. Anyone else keeps the group where that is allowed. */
static bool set_owner(int fd, const struct stat *like, bool is_new)
{
    if (geteuid() == 0)
        return fchownat(fd, "", like->st_uid, like->st_gid, AT_EMPTY_PATH) == 0;
    if (!is_new)
        (void)!fchownat(fd, "", (uid_t)-1, like->st_gid, AT_EMPTY_PATH);
    return true;
}

/* With an ACL, the group's bits are its mask, and alone would grant the group more. */
static bool keep_permissions(int fd, const struct step_place *place, const struct change *change)
{
    static const char acl[] = "system.posix_acl_access";
    AUTO_FD int old = layer_open_file(LAYER_LOWER, place->dir, place->name);
    char value[4096];
    const ssize_t len = fgetxattr(old, acl, value, sizeof value);
    if (len > 0 ? fsetxattr(fd, acl, value, (size_t)len, 0) != 0 : errno == ERANGE)
        return false;
    if (len <= 0)
        (void)fremovexattr(fd, acl);
    mode_t mode = change->before.mode & ACCESSPERMS;
    if (git_mode(change->before.mode) != git_mode(change->after.mode))
        mode = mode & S_IXUSR ? mode & ~0111U : mode | S_IXUSR | (mode & 0044) >> 2;
    return fchmod(fd, mode) == 0;
}

/* The directory's owner could put another file in its place, for root to give away. */
static int create_link(int dir, const char *name, const char *target)
{
    if (symlinkat(target, dir, name) != 0)
        return -1;
    AUTO_FD int fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    errno = ESTALE;
    return fd >= 0 && fstat(fd, &info) == 0 && S_ISLNK(info.st_mode) ? fd_take(&fd) : -1;
}

static int create(int dir, const char *name, const struct step_place *place,
                  const struct change *change)
{
    const struct file_version *file = &change->after;
    if (S_ISLNK(file->mode))
        return create_link(dir, name, file->content.data);
    const bool was_file = S_ISREG(change->before.mode);
    AUTO_FD int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                            (was_file ? 0 : file->mode & ACCESSPERMS) | S_IRUSR | S_IWUSR);
    return fd >= 0 && fd_write_all(fd, file->content.data, file->content.len) &&
                   (!was_file || keep_permissions(fd, place, change))
               ? fd_take(&fd)
               : -1;
}

/* The owner of its parent could have put one of root's in its place, which root must not give away.
 */
static bool is_staged_dir(int dir, const struct stat *owner)
{
    struct stat info;
    if (geteuid() != 0 || (fstat(dir, &info) == 0 && info.st_uid == owner->st_uid))
        return true;
    AUTO_DIR DIR *listing = dir_open_at(dir, ".");
    if (listing && dir_next(listing))
        errno = ENOTEMPTY;
    return listing && errno == 0;
}

static bool stage(const struct applier *applier, const struct change *change, size_t number)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_PLACE struct step_place place = step_place_open(applier->root, &applier->journal, number);
    const bool is_new = !change->before.mode;
    struct stat owner;
    if (place.dir < 0 || fstatat(place.dir, is_new ? "." : place.name, &owner, AT_SYMLINK_NOFOLLOW))
        return false;
    const char *beneath = path_beneath(change->path, applier->journal.steps.items[number].path);
    char *rest = pool_strdup(&pool, path_join(&pool, place.temporary, beneath));
    AUTO_FD int dir = fcntl(place.dir, F_DUPFD_CLOEXEC, 0);
    const char *name = strsep(&rest, "/");
    for (; rest; name = strsep(&rest, "/")) {
        AUTO_FD int parent = dir;
        dir = dir_open(parent, name, ACCESSPERMS);
        if (dir < 0 || !is_staged_dir(dir, &owner) || !set_owner(dir, &owner, true))
            return false;
    }
    AUTO_FD int fd = create(dir, name, &place, change);
    return fd >= 0 && set_owner(fd, &owner, is_new);
}

static bool stage_all(struct applier *applier)
{
    struct journal *journal = &applier->journal;
    for (size_t i = 0; i < applier->set->count; i++) {
        const struct change *change = &applier->set->items[i];
        if (change->after.mode && !stage(applier, change, applier->step_of[i]))
            return cannot_write(applier, change->path);
    }
    for (size_t i = 0; i < journal->steps.count; i++) {
        struct apply_step *step = &journal->steps.items[i];
        AUTO_PLACE struct step_place place = step_place_open(applier->root, journal, i);
        if (place.dir < 0 || (step->after = fingerprint_at(place.dir, place.temporary)) < 0)
            return cannot_write(applier, step->path);
    }
    return true;
}

static bool swap_all(const struct applier *applier)
{
    const struct journal *journal = &applier->journal;
    for (size_t i = 0; i < journal->steps.count; i++) {
        const struct apply_step *step = &journal->steps.items[i];
        AUTO_PLACE struct step_place place = step_place_open(applier->root, journal, i);
        if (place.dir >= 0 && step_swap(&place, step))
            continue;
        if (errno == EINVAL)
            return fail(applier->err, REASON_STATE,
                        "the file system of %.500s cannot swap two files in one step", step->path);
        return errno == ESTALE || errno == EEXIST || errno == ENOENT
                   ? conflict(applier, step->path)
                   : cannot_write(applier, step->path);
    }
    return true;
}

static bool cannot_record(const struct applier *applier)
{
    return fail_errno(applier->err, REASON_STATE, "cannot write a journal in %s",
                      applier->request->state->path);
}

/* A link is synced with its directory. */
static bool sync_tree(int dir, const char *name)
{
    AUTO_FD int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ELOOP;
    AUTO_DIR DIR *listing = dir_open_at(fd, ".");
    for (const char *entry; listing && (entry = dir_next(listing));)
        if (!sync_tree(fd, entry))
            return false;
    return fsync(fd) == 0;
}

/* syncfs also waits for what other programs wrote, so it pays only for many files. */
static bool sync_steps(const struct applier *applier)
{
    enum { FEW_FILES = 100 };
    const struct journal *journal = &applier->journal;
    if (applier->set->count > FEW_FILES)
        return syncfs(applier->root) == 0;
    for (size_t i = 0; i < journal->steps.count; i++) {
        AUTO_PLACE struct step_place place = step_place_open(applier->root, journal, i);
        if (place.dir < 0 ||
            (journal->phase == APPLY_STAGING && !sync_tree(place.dir, place.temporary)) ||
            fsync(place.dir) != 0)
            return false;
    }
    return true;
}

/* The journal must never be ahead of the files. */
static bool record_progress(struct applier *applier)
{
    return (sync_steps(applier) || cannot_write(applier, applier->request->root)) &&
           (journal_advance(&applier->journal) || cannot_record(applier));
}

bool changes_apply(const struct apply_request *request, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int root = open(request->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct ulid id;
    struct applier applier = {request, request->set, &pool, root, .err = err};
    applier.journal = (struct journal){id.text,
                                       -1,
                                       .root = request->root,
                                       .patch = request->patch,
                                       .tenant_id = request->tenant_id,
                                       .removed_dirs = request->set->removed_dirs};
    struct stat info;
    *err = (struct error){0};
    if (root < 0 || fstat(root, &info) != 0 || !stat_is_same_file(&info, &request->root_info))
        return conflict(&applier, request->root);
    if (!ulid_make(&id, err))
        return false;
    plan(&applier);
    for (size_t i = 0; i < applier.journal.steps.count; i++)
        if (!check_step(&applier, i))
            return false;

    const bool ok =
        (journal_begin(&pool, request->state, &applier.journal) || cannot_record(&applier)) &&
        stage_all(&applier) && record_progress(&applier) && swap_all(&applier) &&
        record_progress(&applier);
    struct strings kept = {0};
    struct error left;
    if (!journal_settle(&pool, request->state, &applier.journal, root, &kept, &left))
        error_set(err, REASON_STATE, "%.400s%s%.500s; sbx-reap will try again", err->message,
                  ok ? "" : "; ", left.message);
    else if (kept.count > 0)
        error_set(err, REASON_STATE,
                  "%.400s; a file was edited meanwhile, and its original is %.500s", err->message,
                  kept.items[0]);
    return ok;
}
